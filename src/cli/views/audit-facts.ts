// The words of an audit, for the terminal and for the page.
import { basename } from "node:path";
import type { Audit } from "../../doors/replay/audit/audit.js";
import type { Finding } from "../../doors/replay/audit/findings.js";
import { dayOf, type NamedTotal, type Totals } from "../../doors/replay/audit/spending.js";
import { type Cost, formatCost, sumCosts } from "../../prices/cost.js";
import { formatAmount } from "../../text/amount.js";
import { count } from "./format.js";

const CENT = 10_000;
const SHORTEST_ID = 8;
const MOST_DAYS = 3660;

/** To the cent. Less than half a cent is shown as one, and never as nothing. */
export const dollars = ({ usd = 0, inexact }: Cost): string =>
  formatCost({ usd: usd && Math.max(1, Math.round(usd / CENT)) * CENT, inexact });

export const tokensOf = ({ inputTokens, outputTokens }: Totals): string =>
  formatAmount("tokens", inputTokens + outputTokens);

export function periodWords({ since, days }: Audit): string {
  if (since !== null) return `Since ${dayOf(since)}`;
  const [first, last] = [days[0]?.name, days.at(-1)?.name];
  if (!first) return "In all";
  return first === last ? `On ${first}` : `From ${first} to ${last}`;
}

export function sessionWords({ sessions }: Audit): string {
  const agents = [...new Set(sessions.map(({ agent }) => agent))];
  const named = agents.length > 2 ? `${agents.length} agents` : agents.join(" and ");
  return `${count(sessions.length, "session")} of ${named}`;
}

export function loopWords({ loops = [] }: Audit): string {
  if (loops.length === 0) return "No session went into a loop";
  const them = loops.length === 1 ? "it" : "them";
  return `${count(loops.length, "loop")} cost ${dollars(sumCosts(loops))} after killcord would have stopped ${them}`;
}

export const heldWords = ({ heldCount = 0 }: Audit, policy: string): string =>
  `${policy} would have held ${heldCount === 0 ? "no call" : count(heldCount, "call")}`;

export const capWords = ({ loops = [] }: Audit): string =>
  `A cap that no session would have reached${loops.length > 0 ? ", apart from loops" : ""}`;

/** Each day from the first to the last, also those on which nothing was spent. */
export function everyDay({ days, since }: Audit): (Cost & { readonly name: string })[] {
  const spent = new Map(days.map((day) => [day.name, day]));
  const first = since === null ? days[0]?.name : dayOf(since);
  const last = [days.at(-1)?.name ?? "", since === null ? "" : dayOf(Date.now())].sort()[1];
  const all = [];
  for (
    const date = new Date(`${last}T12:00`);
    first && dayOf(+date) >= first && all.length < MOST_DAYS;
    date.setDate(date.getDate() - 1)
  ) {
    all.push(spent.get(dayOf(+date)) ?? { name: dayOf(+date) });
  }
  return all.reverse();
}

/** Short names that still tell sessions, and projects, apart. */
export class ShortNames {
  readonly #ids = new Map<string, string>();
  readonly #projects: readonly NamedTotal[];

  constructor({ sessions, projects }: Audit) {
    this.#projects = projects;
    const ids = [...new Set(sessions.map(({ id }) => id))].sort();
    for (const [index, id] of ids.entries()) {
      let length = id.startsWith("ses_") ? SHORTEST_ID + 4 : SHORTEST_ID;
      while (
        length < id.length &&
        [ids[index - 1], ids[index + 1]].some((next) => next?.startsWith(id.slice(0, length)))
      )
        length++;
      this.#ids.set(id, /[/\\.]/.test(id) ? basename(id) : id.slice(0, length));
    }
  }

  session(id: string): string {
    return this.#ids.get(id) ?? id;
  }

  place({ session, subagent, step }: Finding): string {
    return `${this.session(session)}${subagent ? `/${subagent.slice(-6)}` : ""} step ${step}`;
  }

  project(path: string): string {
    const name = basename(path);
    const shared = this.#projects.some((other) => other.name !== path && basename(other.name) === name);
    return shared || name === "" ? path.split(/[/\\]/).slice(-2).join("/") : name;
  }
}
