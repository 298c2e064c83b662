// The report as one HTML file.
import { formatCost } from "../../prices/cost.js";
import type { Report } from "../../supervisor/report.js";
import type { Diff } from "../../supervisor/workspace/diff.js";
import { formatAmount } from "../../text/amount.js";
import { hunksOf } from "../../text/hunks.js";
import { withoutCredentials } from "../../traces/credentials/text.js";
import { count, roughly, timestamp } from "./format.js";
import { code, figureList, gridLines, html, MAX_ROWS, type Part, page, section } from "./page.js";
import {
  fileCounts,
  lasted,
  loopWords,
  refusedAction,
  sawModelCall,
  spentWords,
  undoCommands,
  whyWords,
} from "./report-facts.js";

const MAX_FILE_LINES = 2000;
const MAX_LINES = 20_000;
const LONGEST_LINE = 500;
const OPEN_FILES = 10;

const SECRETS_FILE =
  /(^|\/)(\.env(\.(?!example$|sample$)[^/]*)?|\.netrc|\.npmrc|\.pgpass|\.?(git-)?credentials|id_[a-z\d]+)$|\.(env|pem|key|p12|pfx)$/;

/** Dollars over time, or tokens where nothing had a price. */
function plot({ spending, started, ended, timeline }: Report): Part {
  const last = spending.at(-1);
  const measure = last?.usd ? "usd" : "tokens";
  if (!last?.[measure]) return undefined;
  const [left, right, top, bottom] = [80, 950, 24, 200];
  const span = Math.max(1, Math.max(ended ?? 0, last.at) - started);
  const x = (at: number) => Math.round(left + ((right - left) * Math.max(0, at - started)) / span);
  const y = (amount: number) => Math.round(bottom - ((bottom - top) * amount) / last[measure]);
  const line = spending.map((point) => `H${x(point.at)}V${y(point[measure])}`).join("");
  const looped = timeline.filter(({ inLoop }) => inLoop).map(({ at }) => x(at));
  const [loopFrom, loopTo = 0] = [looped[0], looped.at(-1)];
  const levels = gridLines(measure, last[measure], { left, right, y });
  const ticks = (["start", "middle", "end"] as const).map((anchor, index) => {
    const ms = (span * index) / 2;
    const label = span < 10_000 ? `${(ms / 1000).toFixed(1)}s` : roughly(ms);
    return html`<text x="${x(started + ms)}" y="${bottom + 20}" text-anchor="${anchor}">${label}</text>`;
  });
  const title = measure === "usd" ? "Spend over time" : "Tokens over time";
  return html`<h2>${title}</h2><svg viewBox="0 0 960 228" role="img" aria-label="${title}, up to ${formatAmount(measure, last[measure])}">
${
  loopFrom !== undefined &&
  html`<rect x="${loopFrom}" y="${top}" width="${Math.max(2, loopTo - loopFrom)}" height="${bottom - top}"/>
<text x="${loopTo}" y="${top - 8}" text-anchor="end">loop</text>`
}${levels}${ticks}<path d="M${left} ${bottom}${line}H${right}"/></svg>`;
}

function filesPart(report: Report, diff: Diff | undefined): Part {
  const { changes } = report;
  if (!changes || changes.files.length === 0) return undefined;
  const hunks = diff && hunksOf(diff.patch.toString(), diff.files);
  const stats = new Map(diff?.files.map((file) => [file.path, file]));
  let room = MAX_LINES;
  const files = changes.files.slice(0, MAX_ROWS).map(({ path, change }, index) => {
    const [stat, all = []] = [stats.get(path), hunks?.get(path)];
    const isSecret = SECRETS_FILE.test(path) || all.some((line) => line.includes("PRIVATE KEY-----"));
    const shown = isSecret ? [] : all.slice(0, Math.min(room, MAX_FILE_LINES));
    room -= shown.length;
    const lines = shown.map((whole) => {
      const clean = withoutCredentials(whole.slice(1, 10 * LONGEST_LINE).replace(/\r$/, ""));
      const text = whole.charAt(0) + (clean.length > LONGEST_LINE ? `${clean.slice(0, LONGEST_LINE)}…` : clean);
      if (text.startsWith("+")) return html`<ins>${text}</ins>`;
      return text.startsWith("-")
        ? html`<del>${text}</del>`
        : html`<span class="${text.startsWith("@") && "muted"}">${text}</span>`;
    });
    let note: string | undefined;
    if (isSecret) note = "It may hold secrets, so its content is left out.";
    else if (shown.length < all.length)
      note = `${count(all.length - shown.length, "more line")}. See: killcord diff ${changes.run}`;
    else if (all.length === 0) note = "There is no change of text to show.";
    const size = stat && (stat.added === null ? ", binary" : `, +${stat.added} −${stat.removed}`);
    return html`<details ${index < OPEN_FILES && shown.length > 0 && "open"}><summary>${code(path)} <span class="muted">${change}${size}</span></summary>
<pre>${lines}</pre>${note && html`<p class="muted">${note}</p>`}</details>`;
  });
  const more = changes.files.length - files.length;
  return html`<h2>Files: ${fileCounts(report)}</h2>${files}${more > 0 && html`<p class="muted">And ${more} more.</p>`}`;
}

export function reportPage(report: Report, diff: Diff | undefined): string {
  const { id, agent, state, started, spent, children, loop, models, commands, refused, held, changes } = report;
  const figures = figureList({
    Cost: models.length > 0 || sawModelCall(report) ? formatCost(spent) : "not seen",
    Tokens: formatAmount("tokens", spent.tokens),
    Steps: spent.steps,
    Refused: refused.reduce((sum, { count }) => sum + count, 0),
    ...(changes && { Files: changes.files.length, Commits: changes.commits.length }),
    Lasted: lasted(report),
  });
  const undo = undoCommands(report).map(({ command, effect }) => [code(command), effect]);
  const byModel = models.map((model) => [
    model.name,
    model.calls,
    formatAmount("tokens", model.tokens),
    formatCost(model),
  ]);
  const rowsOf = (totals: Report["refused"]) => totals.map((one) => [code(refusedAction(one)), one.count, one.reason]);
  const commits = changes?.commits.map(({ id, subject }) => [code(id.slice(0, 10)), subject]) ?? [];
  const ran = commands.map(({ command, count }) => [code(command), count]);
  return page(
    `${agent}: ${state} (killcord report)`,
    html`<h1>${agent}: <span class="${state}">${state}</span></h1>
<p class="muted">Run ${code(id)}${children > 0 && ` and ${count(children, "run")} inside it`}, started ${timestamp(started)}${changes && html` in ${code(changes.folder)}`}</p>
<p>${whyWords(report)}</p>${loop && html`<p>${loop.level === "stop" ? "The loop" : "Nudged"}: ${loopWords(report)}. Inside it: ${spentWords(loop.spent)}.</p>`}
<p>${report.changesError}</p>
${figures}
${section("To undo", ["Command", "Undoes"], undo)}
${plot(report)}
${section("Cost by model", ["Model", "Calls", "Tokens", "Cost"], byModel)}
${section("Refused", ["Action", "Times", "Reason"], rowsOf(refused))}
${section("Held for approval", ["Action", "Times", "Reason"], rowsOf(held))}
${section("Commits", ["Commit", "Subject"], commits)}
${section("Commands that ran", ["Command", "Times"], ran)}
${filesPart(report, diff)}`,
  );
}
