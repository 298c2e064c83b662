// An audit as one HTML file.
import type { Audit } from "../../doors/replay/audit/audit.js";
import type { Finding } from "../../doors/replay/audit/findings.js";
import { dayOf, type NamedTotal } from "../../doors/replay/audit/spending.js";
import { sumCosts } from "../../prices/cost.js";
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
import { timestamp } from "./format.js";
import { code, figureList, gridLines, html, type Part, page, section } from "./page.js";

const DEAREST_SESSIONS = 10;
const DECISIONS = { deny: "Refused", review: "Held for review", halt: "Stopped" };

const unbroken = (text: string | number) => html`<data value="${text}">${text}</data>`;

function dayPlot(audit: Audit): Part {
  const days = everyDay(audit);
  const dearest = Math.max(...days.map(({ usd = 0 }) => usd));
  if (!(dearest > 0)) return undefined;
  const step = 2 * 10 ** Math.floor(Math.log10(dearest / 2));
  const most = Math.ceil(dearest / step) * step;
  const [left, right, top, bottom] = [80, 950, 12, 200];
  const slot = Math.min(60, (right - left) / days.length);
  const y = (usd: number) => Math.round(bottom - ((bottom - top) * usd) / most);
  const labelled = Math.ceil(110 / slot);
  const bars = days.map((day, index) => {
    const [x, height] = [left + slot * index, day.usd ? Math.max(1, bottom - y(day.usd)) : 0];
    const label =
      index % labelled === 0 &&
      x < right - 50 &&
      html`<text x="${(x + slot / 2).toFixed(1)}" y="${bottom + 20}" text-anchor="middle">${day.name}</text>`;
    return html`<rect class="bar" x="${(x + slot / 10).toFixed(1)}" y="${bottom - height}" width="${(slot * 0.8).toFixed(1)}" height="${height}"><title>${day.name}: ${dollars(day)}</title></rect>${label}`;
  });
  return html`<h2>Spend by day</h2><svg viewBox="0 0 960 228" role="img" aria-label="Spend by day, up to ${dollars({ usd: dearest })}">
${gridLines("usd", most, { left, right, y })}${bars}</svg>`;
}

function shares(heading: string, totals: readonly NamedTotal[]): Part {
  const most = totals[0]?.usd || 1;
  const bar = (usd: number) =>
    html`<svg viewBox="0 0 200 12" aria-hidden="true"><rect class="bar" width="${((200 * usd) / most).toFixed(1)}" height="12"/></svg>`;
  const rows = totals.map((total) => [total.name, unbroken(tokensOf(total)), unbroken(dollars(total)), bar(total.usd)]);
  return section(`Spend by ${heading.toLowerCase()}`, [heading, "Tokens", "Cost", "Share"], rows);
}

export function auditPage(audit: Audit, policy: string): string {
  const { total, sessions, loops, held, caps } = audit;
  const names = new ShortNames(audit);
  const where = (finding: Finding) =>
    html`<span title="${finding.file}">${unbroken(names.place(finding))}</span><br><time class="muted">${timestamp(finding.time)}</time>`;
  const listed = (title: string, headings: string[], rows: Part[][]) =>
    section(title, headings, rows) ?? html`<h2>${title}</h2>`;
  const figures = figureList({
    "Cost at list prices": dollars(total),
    Tokens: tokensOf(total),
    ...(loops && {
      Loops: loops.length,
      "Spent after a stop": dollars(sumCosts(loops)),
      "Calls held": audit.heldCount,
    }),
  });
  const dearest = sessions
    .slice(0, DEAREST_SESSIONS)
    .map((session) => [
      html`<span title="${session.file}">${names.session(session.id)}</span>`,
      unbroken(dayOf(session.started)),
      session.agent,
      names.project(session.project),
      unbroken(dollars(session)),
    ]);
  const loopRows = loops?.map((loop) => [
    where(loop),
    html`${loop.call && html`${code(loop.call)}<br>`}${loop.reason}`,
    loop.callsAfter,
    unbroken(dollars(loop)),
  ]);
  const heldRows = held?.map((call) => [
    where(call),
    code(call.call ?? ""),
    `${DECISIONS[call.decision]}. ${call.reason}`,
  ]);
  return page(
    "Your coding agents (killcord audit)",
    html`<h1>Your coding agents</h1>
<p class="muted">${periodWords(audit)}: ${sessionWords(audit)}</p>
${figures}
${caps.length > 0 && html`<h2>${capWords(audit)}</h2>${caps.map(({ command }) => html`<p>${code(command)}</p>`)}`}
${dayPlot(audit)}
${shares("Project", audit.projects)}
${shares("Model", audit.models)}
${section("The most expensive sessions", ["Session", "Started", "Agent", "Project", "Cost"], dearest)}
${loopRows && listed(loopWords(audit), ["Session", "Loop", "Calls after", "Cost after"], loopRows)}
${heldRows && listed(heldWords(audit, policy), ["Session", "Call", "Why"], heldRows)}`,
  );
}
