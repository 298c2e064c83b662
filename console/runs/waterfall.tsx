import { useVirtualizer } from "@tanstack/react-virtual";
import { type KeyboardEvent, memo, useCallback, useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import type { Cost } from "../../src/prices/cost.js";
import { formatDuration } from "../../src/text/duration.js";
import { now } from "../api/client.js";
import type { ListedRun } from "../api/shapes.js";
import { count, dollars, timeOfDay, whole } from "../parts/format.js";
import { Name } from "../parts/value.js";
import { useRoute } from "../shell/route.js";
import { Outcome, StepPanel } from "./step.js";
import {
  callingStep,
  isRefused,
  MAX_CHILDREN,
  MAX_STEPS,
  type Row,
  rowsOf,
  type Timeline,
  useChildren,
  withChildren,
} from "./timeline.js";

const ROW = 30;
const DEEPEST_INDENT = 8;

interface StepRowProps {
  readonly row: Row;
  readonly index: number;
  readonly from: number;
  readonly span: number;
  readonly live: boolean;
  readonly current: boolean;
  choose(id: string): void;
}

/** The column is too narrow for the words of `formatCost`. */
function shortCost({ usd, inexact }: Cost): string {
  if (!usd) return inexact === "unpriced" ? "unpriced" : "–";
  return `${inexact ? { estimated: "≈", unpriced: ">" }[inexact] : ""}${dollars(usd)}`;
}

const StepRow = memo(
  ({ row: { step, depth, cost, tokens }, index, from, span, live, current, choose }: StepRowProps) => {
    const left = Math.min(99.5, Math.max(0, ((step.at - from) / span) * 100));
    const flying = live && step.status === undefined;
    const width = Math.min(100 - left, flying ? 100 : ((step.ms ?? 0) / span) * 100);
    return (
      <button
        type="button"
        className="line"
        aria-current={current || undefined}
        tabIndex={-1}
        style={{ top: index * ROW }}
        onClick={() => choose(step.id)}
      >
        <span className="what" style={{ paddingLeft: Math.min(depth, DEEPEST_INDENT) * 14 }}>
          <span className="kind" data-kind={step.kind}>
            {step.child ? "run" : (step.on ?? step.kind)}
          </span>
          <Name of={step.programs ? `${step.name} (${step.programs.join(", ")})` : step.name} />
          <Outcome step={step} live={live} quiet />
        </span>
        <span className="lane">
          <span
            className="bar"
            data-kind={isRefused(step) ? "refused" : step.kind}
            style={{ left: `${left}%`, width: `${width}%` }}
          />
        </span>
        <span className="figure muted">{step.ms !== undefined && formatDuration(step.ms)}</span>
        <span className="figure muted tokens">{tokens > 0 && whole(tokens)}</span>
        <span className={cost.usd ? "figure" : "figure muted"}>{shortCost(cost)}</span>
      </button>
    );
  },
);

export function Waterfall({ run, timeline }: { run: ListedRun; timeline: Timeline }) {
  const { query, changed } = useRoute();
  const [words, setWords] = useState("");
  const [refusedOnly, setRefusedOnly] = useState(false);
  const children = useChildren(run);
  const steps = useMemo(() => withChildren(timeline.steps, children), [timeline.steps, children]);
  const all = useMemo(() => rowsOf(steps), [steps]);
  const rows = useMemo(() => {
    const sought = words.toLowerCase();
    return all.filter(
      ({ step }) =>
        (!refusedOnly || isRefused(step) || step.child?.tree.refused) && step.name.toLowerCase().includes(sought),
    );
  }, [all, words, refusedOnly]);
  const last = useMemo(() => all.reduce((end, { step }) => Math.max(end, step.at + (step.ms ?? 0)), 0), [all]);
  const live = run.state === "running";
  const span = Math.max(1, Math.max(last, live ? Math.ceil(now() / 1000) * 1000 : (run.ended ?? 0)) - run.started);

  const scroller = useRef<HTMLDivElement>(null);
  const virtual = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW,
    overscan: 8,
  });
  const here = changed({ tab: "steps", step: undefined });
  const choose = useCallback(
    (id: string) => navigate(`${here}&step=${encodeURIComponent(id)}`, { replace: true }),
    [here],
  );
  const chosen = useMemo(() => rows.findIndex(({ step }) => step.id === query.step), [rows, query.step]);
  const reveal = useEffectEvent(() => chosen >= 0 && virtual.scrollToIndex(chosen));
  useEffect(() => void (query.step && reveal()), [query.step]);

  function onKeyDown(event: KeyboardEvent): void {
    const to = { ArrowDown: chosen + 1, ArrowUp: chosen - 1, Home: 0, End: rows.length - 1 }[event.key];
    const row = rows[to ?? -1];
    if (!row) return;
    event.preventDefault();
    // The row that was clicked may scroll out of the page, and would take the focus with it.
    scroller.current?.focus();
    choose(row.step.id);
  }

  const step = steps.get(query.step ?? "");
  return (
    <div className="steps" data-open={step !== undefined}>
      <div className="waterfall">
        <div className="row">
          <input
            type="search"
            aria-label="Find a step by name"
            placeholder="Find a step"
            value={words}
            onChange={(event) => setWords(event.target.value)}
          />
          <label className="check">
            <input type="checkbox" checked={refusedOnly} onChange={(event) => setRefusedOnly(event.target.checked)} />
            Refused only
          </label>
          <span className="muted">{count(rows.length, "row")}</span>
        </div>
        {!timeline.whole && <p className="note warn">Only the first {whole(MAX_STEPS)} steps are shown.</p>}
        {children?.length === MAX_CHILDREN && (
          <p className="note warn">Only the newest {MAX_CHILDREN} child runs are shown and counted in these rows.</p>
        )}
        {timeline.gaps.length > 0 && (
          <p className="note warn">
            {count(
              timeline.gaps.reduce((sum, { missing }) => sum + missing, 0),
              "span event",
            )}{" "}
            never arrived, from {timeOfDay(timeline.gaps[0]?.from ?? 0)} on. All of killcord's decisions are shown.
          </p>
        )}
        <div className="sheet">
          <div className="line head" aria-hidden="true">
            <span>Step</span>
            <span className="lane">
              <span>0s</span>
              <span>{formatDuration(span)}</span>
            </span>
            <span className="figure">Time</span>
            <span className="figure tokens">Tokens</span>
            <span className="figure">Cost</span>
          </div>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and the arrow keys choose a step */}
          <section className="lines" ref={scroller} tabIndex={0} aria-label="Steps" onKeyDown={onKeyDown}>
            <div style={{ height: rows.length * ROW }}>
              {virtual.getVirtualItems().map(({ index }) => {
                const row = rows[index] as Row;
                return (
                  <StepRow
                    key={row.step.id}
                    {...{ row, index, span, live, choose }}
                    from={run.started}
                    current={index === chosen}
                  />
                );
              })}
            </div>
            {all.length === 0 && <p className="loading">This run has taken no step.</p>}
          </section>
        </div>
      </div>
      {step && (
        <StepPanel
          key={step.id}
          run={run}
          step={step}
          started={children?.filter((child) => callingStep(child) === step.id || child === step.child) ?? []}
          close={here}
        />
      )}
    </div>
  );
}
