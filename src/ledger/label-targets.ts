// A label as a target, `label:KEY=VALUE`. It is compared as text, so the number 42 and the text "42" are one value.
import type { Labels } from "../policy/subject.js";
import { storable } from "../text/storable.js";
import type { LabelTarget } from "./entities.js";

/** It leaves room for the longest value that a run's label can have, and fits an index in Postgres. */
export const LONGEST_TARGET = 800;

export const isLabelTarget = (target: string): target is LabelTarget => /^label:[^=]+=./s.test(target);

/** Text that looks the same is the same target, however its accents were typed. */
export const normalizeLabel = (target: string) => storable(target).normalize() as LabelTarget;

export const labelTargets = (labels: Labels = {}): LabelTarget[] =>
  Object.entries(labels)
    .map(([key, value]) => normalizeLabel(`label:${key}=${value}`))
    .filter((target) => target.length <= LONGEST_TARGET);

/** A thread or a label may belong to several agents, so `agent` can narrow it to one. */
export const takesAgent = (target: string): boolean => /^(thread|label):/.test(target);
