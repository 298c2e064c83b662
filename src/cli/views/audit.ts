// An audit in a screen of text, or with all its rows.
import type { Audit } from "../../doors/replay/audit/audit.js";
import { dayOf, dearestFirst, type NamedTotal } from "../../doors/replay/audit/spending.js";
import { printable } from "../../text/printable.js";
import { paint } from "../output.js";
import { table } from "../table.js";
import {
  capWords,
  dollars,
  everyDay,
  heldWords,
  loopWords,
  periodWords,
  ShortNames,
  sessionWords,
  tokensOf,
} from "./audit-facts.js";
import { cut, oneLine } from "./format.js";

const ROWS = 3;
const LABEL = 10;
const BARS = "▁▂▃▄▅▆▇█";
/** Room beside the bars for the dearest day. */
const BESIDE_BARS = 34;

export interface AuditView {
  /** The policy's name, as the start of a sentence. */
  readonly policy: string;
  readonly all?: boolean;
  readonly columns?: number;
}

/** A bar for each day, or for several days where they would not fit. */
function bars(audit: Audit, width: number): string {
  const days = everyDay(audit).map(({ usd = 0 }) => usd);
  const each = Math.ceil(days.length / width);
  const sums = Array.from({ length: Math.ceil(days.length / each) }, (_, at) =>
    days.slice(at * each, (at + 1) * each).reduce((sum, usd) => sum + usd),
  );
  const most = Math.max(...sums);
  return sums.map((usd) => (usd === 0 ? "·" : BARS[Math.ceil((BARS.length * usd) / most) - 1])).join("");
}

function spendLines(audit: Audit, names: ShortNames, width: number): string[] {
  const [top] = audit.days.toSorted(dearestFirst);
  if (!top) return [];
  const line = (label: string, text: string) => paint("dim", label.padEnd(LABEL)) + text;
  const list = (totals: readonly NamedTotal[], named = (name: string) => name) =>
    oneLine(
      totals.map((total) => `${named(total.name)} ${dollars(total)}`),
      width - LABEL,
    );
  const byDay = `${bars(audit, Math.max(10, width - LABEL - BESIDE_BARS))}  most on ${top.name}: ${dollars({ usd: top.usd })}`;
  return [
    ...(top.usd > 0 && audit.days.length > 1 ? [line("Days", byDay)] : []),
    line(
      "Projects",
      list(audit.projects, (path) => names.project(path)),
    ),
    line("Models", list(audit.models)),
  ];
}

export function auditText(audit: Audit, { policy, all, columns }: AuditView): string {
  const width = Math.max(60, columns || 80) - 1;
  const names = new ShortNames(audit);
  const { sessions, loops, held, caps } = audit;
  let hidden = false;

  function section<Item>(title: string, items: readonly Item[], cells: (item: Item) => string[]): string[] {
    hidden ||= !all && items.length > ROWS;
    const rows = (all ? items : items.slice(0, ROWS)).map(cells);
    const lines = rows.length > 0 ? table(rows).split("\n") : [];
    return [paint("bold", printable(title)), ...lines.map((line) => `  ${all ? line : cut(line, width - 2)}`)];
  }
  const totals = (title: string, items: readonly NamedTotal[]) =>
    section(title, items, (item) => [dollars(item), `${tokensOf(item)} tokens`, item.name]);

  const headline = paint(
    "bold",
    `${periodWords(audit)}: ${dollars(audit.total)} at list prices, in ${sessionWords(audit)}`,
  );
  const distinct =
    held && [...new Map(held.toReversed().map((call) => [call.call, call])).values()].sort((a, b) => b.time - a.time);
  hidden ||= !all && distinct?.length !== held?.length;
  const blocks = [
    ...(all
      ? [[headline], totals("Days", audit.days), totals("Projects", audit.projects), totals("Models", audit.models)]
      : [[headline, ...spendLines(audit, names, width)]]),
    section(all ? "Sessions" : "The most expensive sessions", sessions, (session) => [
      dollars(session),
      names.session(session.id),
      dayOf(session.started),
      session.agent,
      names.project(session.project),
    ]),
    loops &&
      section(loopWords(audit), loops, (loop) => [
        dollars(loop),
        names.place(loop),
        loop.call ?? loop.reason,
        all ? loop.reason : "",
      ]),
    held &&
      section(heldWords(audit, policy), (all ? held : distinct) ?? [], (call) => [
        names.place(call),
        call.call ?? "",
        all ? call.reason : "",
      ]),
    caps.length > 0 ? [paint("bold", capWords(audit)), ...caps.map(({ command }) => `  ${command}`)] : undefined,
  ];
  const more = hidden ? `\n${paint("dim", "Add --all for every row, or --html FILE for a page with plots.")}` : "";
  return blocks.flatMap((block) => block?.join("\n") ?? []).join("\n\n") + more;
}
