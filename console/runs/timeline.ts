// A run's steps: read a page at a time, followed while it lives, and put in the order of their tree.

import { useQuery } from "@tanstack/react-query";
import type { Gap, TimelinePage, TimelineStep } from "../../src/ledger/traces.js";
import type { Finding } from "../../src/loops/step.js";
import { type Cost, sumCosts } from "../../src/prices/cost.js";
import { budgetTokens } from "../../src/prices/price.js";
import { at, send, withQuery } from "../api/client.js";
import { queries, useGet } from "../api/queries.js";
import type { ListedRun, Page } from "../api/shapes.js";

const PAGE = 10_000;
export const MAX_STEPS = 100_000;
export const MAX_CHILDREN = 500;

export interface Step extends TimelineStep {
  readonly finding?: Finding;
  /** This step stands for a child run. */
  readonly child?: ListedRun;
}

export interface Timeline {
  readonly steps: ReadonlyMap<string, Step>;
  readonly gaps: readonly Gap[];
  readonly cursor: string;
  readonly live: boolean;
  readonly whole: boolean;
}

async function extended(run: string, had: Timeline | undefined, signal: AbortSignal): Promise<Timeline> {
  let steps = had?.steps ?? new Map<string, Step>();
  for (let after = had?.cursor; ; ) {
    const url = withQuery(at`runs/${run}/timeline`, { after, limit: PAGE });
    const page = await send<TimelinePage>("GET", url, undefined, { signal });
    if (page.steps.length + page.ends.length + page.comparisons.length > 0) {
      const grown = new Map(steps);
      for (const step of page.steps) grown.set(step.id, step);
      for (const end of page.ends) {
        const step = grown.get(end.id);
        if (step) grown.set(end.id, { ...step, ...end });
      }
      for (const { id = "", finding } of page.comparisons) {
        const step = finding && grown.get(id);
        if (step) grown.set(id, { ...step, finding });
      }
      steps = grown;
    }
    after = page.cursor;
    if (!page.more || steps.size >= MAX_STEPS) {
      return { steps, gaps: page.gaps, cursor: after, live: page.run.state === "running", whole: !page.more };
    }
  }
}

export function useTimeline(run: string) {
  const queryKey = ["timeline", run];
  return useQuery({
    queryKey,
    queryFn({ signal }): Timeline | Promise<Timeline> {
      const had = queries.getQueryData<Timeline>(queryKey);
      return had?.whole === false ? had : extended(run, had, signal);
    },
    // Spans are delivered off the hot path, so some can come after the run has ended.
    refetchInterval: ({ state }) => (state.data?.live === false ? 10_000 : 1000),
    structuralSharing: false,
  });
}

/** The runs that this one started itself, newest first. */
export function useChildren({ id, tree, state }: ListedRun): ListedRun[] | undefined {
  const polling = { every: state === "running" ? 2000 : 10_000, enabled: tree.children > 0 };
  return useGet<Page<ListedRun>>("runs", { parent: id, limit: MAX_CHILDREN }, polling).data?.items;
}

/** The id of the parent's step that started this run. A run that another process started has none. */
export const callingStep = ({ details: { parentStep } }: ListedRun): string | undefined =>
  typeof parentStep === "string" ? parentStep : undefined;

/** Adds a step for each child run, inside the step that started it. */
export function withChildren(steps: Timeline["steps"], children: readonly ListedRun[] = []): Timeline["steps"] {
  if (children.length === 0) return steps;
  const added = children.map((child): [string, Step] => {
    const { agent: name, started: at, ended } = child;
    const id = `run:${child.id}`;
    const end = ended === undefined ? {} : ({ status: "ok", ms: ended - at } as const);
    return [id, { id, kind: "chain", name, at, parent: callingStep(child), child, ...end }];
  });
  return new Map([...steps, ...added]);
}

export interface Row {
  readonly step: Step;
  readonly depth: number;
  /** With those of the steps inside it. */
  cost: Cost;
  tokens: number;
}

const tokensOf = ({ usage, child }: Step): number => child?.tree.tokens ?? (usage ? budgetTokens(usage) : 0);

export const costOf = ({ usd, estimated, unpriced, child }: Step): Cost =>
  child?.tree ?? { usd, inexact: unpriced ? "unpriced" : estimated && "estimated" };

/** Each step comes right after the one that it is part of. */
export function rowsOf(steps: Timeline["steps"]): Row[] {
  const children = new Map<string | undefined, Step[]>();
  const newestFirst = [...steps.values()].sort((a, b) => a.at - b.at).reverse();
  for (const step of newestFirst) {
    const parent = step.parent !== undefined && steps.has(step.parent) ? step.parent : undefined;
    const siblings = children.get(parent);
    if (siblings) siblings.push(step);
    else children.set(parent, [step]);
  }
  const placed = new Map<string, readonly [row: Row, parent?: Row]>();
  // A client may name any parent. The steps that no root leads to, as in a cycle, still get their rows.
  const waiting = [...newestFirst, ...(children.get(undefined) ?? [])].map((step): [Step, Row?] => [step]);
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const [step, parent] = next;
    if (placed.has(step.id)) continue;
    const row = { step, depth: parent ? parent.depth + 1 : 0, cost: costOf(step), tokens: tokensOf(step) };
    placed.set(step.id, [row, parent]);
    for (const child of children.get(step.id) ?? []) waiting.push([child, row]);
  }
  const pairs = [...placed.values()];
  for (const [row, parent] of pairs.toReversed()) {
    if (!parent) continue;
    parent.cost = sumCosts([parent.cost, row.cost]);
    parent.tokens += row.tokens;
  }
  return pairs.map(([row]) => row);
}

export const isRefused = ({ decision, observed }: Step): boolean =>
  !observed && (decision === "deny" || decision === "halt");
