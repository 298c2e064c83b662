import type { ReportStep } from "../../operations/report.js";
import { formatCost } from "../../prices/cost.js";
import type { Report } from "../../supervisor/report.js";
import { printable } from "../../text/printable.js";
import { paint } from "../output.js";
import { type Cell, table } from "../table.js";
import { count, cut, oneLine, roughly, timestamp } from "./format.js";
import {
  fileCounts,
  lasted,
  loopWords,
  refusedAction,
  sawModelCall,
  spentWords,
  times,
  undoCommands,
  whyWords,
} from "./report-facts.js";

const SCREEN_LINES = 24;
const MAX_SHOWN = 60;
const INDENT = 11;
const NO_MODELS = "killcord saw no model call, so any that were made are not counted";
const NO_USAGE = "no model call succeeded or reported its usage";

/** The first `most` of `items`, a line for each. */
function someLines(items: readonly string[], most: number, width: number): string[] {
  const more = items.length > most ? ` (and ${items.length - most} more)` : "";
  return items
    .slice(0, most)
    .map((item, at) => (at === most - 1 ? cut(item, width - more.length) + more : cut(item, width)));
}

function wrapped(text: string, width: number): string[] {
  const lines = printable(text).match(new RegExp(`\\S.{0,${width - 1}}(?=\\s|$)|\\S{${width}}`, "g")) ?? [];
  return lines.length > 3 ? [...lines.slice(0, 2), cut(lines.slice(2).join(" "), width)] : lines;
}

/** With the heading, these take 23 lines at most. */
function factLines(report: Report, width: number): string[] {
  const { started, spent, children, loop, models, commands, refused, held, changes, changesError } = report;
  const included = children > 0 ? `, with ${count(children, "run")} inside it` : "";
  const byModel = models.map((model) => `${model.name}: ${formatCost(model)}, ${count(model.calls, "call")}`);
  if (models.length === 0) byModel.push(sawModelCall(report) ? NO_USAGE : NO_MODELS);
  const paths = changes?.files.map(({ path }) => path) ?? [];
  const commits = changes?.commits.map(({ id, subject }) => `${id.slice(0, 7)} ${subject}`) ?? [];
  const ran = commands.map(({ command, count }) => command + times(count));
  const listed = (totals: Report["refused"]) =>
    totals.map((one) => `${refusedAction(one)}${times(one.count)}: ${one.reason ?? one.rule}`);
  const undo = undoCommands(report);
  const widest = Math.max(...undo.map(({ command }) => command.length));
  const facts: [string, string[] | null | undefined][] = [
    ["why", wrapped(whyWords(report) ?? "", width)],
    ["started", [`${timestamp(started)}, for ${lasted(report)}`]],
    ["spent", [spentWords(spent) + included, ...someLines(byModel, 3, width)]],
    [loop?.level === "stop" ? "loop" : "nudged", loop && [cut(loopWords(report) ?? "", width)]],
    ["in loop", loop && [spentWords(loop.spent)]],
    ["files", changes && [paths.length > 0 ? oneLine(paths, width, `${fileCounts(report)}: `) : fileCounts(report)]],
    ["files", changesError ? [cut(changesError, width)] : []],
    ["commits", someLines(commits, 3, width)],
    [
      "ran",
      ran.some((text) => / [^×]/.test(text)) ? someLines(ran, 3, width) : ran.length > 0 ? [oneLine(ran, width)] : [],
    ],
    ["refused", someLines(listed(refused), held.length > 0 ? 2 : 3, width)],
    ["held", someLines(listed(held), 1, width)],
    ["undo", undo.map(({ command, effect }) => `${printable(command.padEnd(widest))}  ${paint("dim", effect)}`)],
  ];
  return facts.flatMap(
    ([label, lines]) => lines?.map((line, at) => `  ${at === 0 ? label : ""}`.padEnd(INDENT) + line) ?? [],
  );
}

function rowOf(moment: ReportStep, report: Report, whole: boolean): Cell[] {
  const { run, at, step, inLoop, scope, name, decision, observed, status, tokens, usd, finding, reason } = moment;
  const ran = moment.programs ? ` (${moment.programs.join(", ")})` : "";
  const since = at - report.started;
  const objected = decision !== undefined && decision !== "allow";
  const remark = finding
    ? ({ text: `${finding.level}: ${finding.reason}`, colour: finding.level === "stop" ? "red" : "yellow" } as const)
    : reason;
  return [
    `+${since < 60_000 ? `${(since / 1000).toFixed(1)}s` : roughly(since)}`,
    run === report.id || !whole ? undefined : run,
    step,
    inLoop && "loop",
    cut(scope ? `${moment.on ? "result of " : ""}${scope} ${name}${ran}` : name, whole ? 300 : 28),
    objected ? { text: `${decision}${observed ? " (observed)" : ""}`, colour: "yellow" } : status,
    tokens || undefined,
    usd || moment.inexact ? formatCost(moment) : undefined,
    whole
      ? remark
      : finding && {
          text: `${finding.level}: ${finding.detector}`,
          colour: finding.level === "stop" ? "red" : "yellow",
        },
  ];
}

/** One screen, whose last lines have the run's last steps. With `steps` there are more of those, and they are whole. */
export function reportText(report: Report, options: { steps?: boolean; columns?: number } = {}): string {
  const { id, agent, thread, state, loop, timeline } = report;
  const { steps = false, columns } = options;
  const whose = `agent ${agent}${thread === id ? "" : `, thread ${thread}`}`;
  const facts = [
    `Run ${printable(id)} of ${printable(whose)}: ${state === "halted" ? paint("red", state) : state}`,
    ...factLines(report, Math.max(60, columns || 80) - INDENT),
  ];
  if (timeline.length === 0) return [...facts, "", "killcord saw no action in this run."].join("\n");

  // The rows shown end with the loop, if there was one, or a little after it.
  const lastInLoop = timeline.findLastIndex(({ inLoop }) => inLoop);
  const end = loop?.level === "stop" ? Math.min(timeline.length, lastInLoop + (steps ? 11 : 1)) : timeline.length;
  const screenLines = facts.length + Math.floor((facts[0]?.length ?? 0) / (columns || 80));
  const room = steps ? MAX_SHOWN : SCREEN_LINES - screenLines - 3;
  const shown = timeline.slice(Math.max(0, end - room), end);
  const headings = ["TIME", "RUN", "STEP", "", "ACTION", "RESULT", "TOKENS", "COST", ""];
  const rows = shown.map((moment) => rowOf(moment, report, steps));
  const more = steps ? `killcord log run:${printable(id)}` : `killcord report ${printable(id)} --steps`;
  return [
    ...facts,
    ...(rows.length > 0 ? ["", table(rows, headings)] : []),
    ...(shown.length < timeline.length || report.truncated ? [`For more of its steps: ${more}`] : []),
  ].join("\n");
}
