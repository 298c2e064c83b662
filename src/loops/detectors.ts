// One question, asked of each step: did the run learn or change anything?
import type { Answer } from "./answers.js";
import type { Purpose } from "./calls.js";
import { identityIn, lengthIn, outcomeIn, signatureIn, subjectIn } from "./marks.js";
import type { Thresholds } from "./settings.js";
import { agreement } from "./signature.js";
import type { Sketch, Talk } from "./sketch.js";
import type { Lane, Memory } from "./window.js";

export type Detector = "repeat" | "cycle" | "poll" | "state" | "error" | "reworded" | "chatter" | "deadlock";

export interface Fruitless {
  readonly detector: Detector;
  /** The earlier step that it is like. */
  readonly like?: number;
  readonly similarity: number;
  /** A half when a healthy run might well do the same. */
  readonly weight: 1 | 0.5;
  /** It counts, but cannot be the step that stops the run: one more look at many things is not yet a loop. */
  readonly revisit?: boolean;
}

/** A `change` is in the world, and `news` is in what the agent knows. `unclear` is neither for the run nor against it. */
export type Verdict = "change" | "news" | "unclear" | Fruitless;

/** A call this much like an earlier one is a small correction of it. */
const CORRECTION = 0.7;

function nearest(marks: string, among: readonly Memory[]): { like?: number; theirs?: string; similarity: number } {
  const signature = signatureIn(marks);
  let best: ReturnType<typeof nearest> = { similarity: 0 };
  for (const [like, theirs] of among) {
    const similarity = agreement(signature, signatureIn(theirs));
    if (similarity >= best.similarity) best = { like, theirs, similarity };
  }
  return best;
}

function sharing(part: (marks: string) => string, marks: string, among: readonly Memory[]): Memory[] {
  const ours = part(marks);
  return among.filter(([, theirs]) => part(theirs) === ours);
}

function returnTo(earlier: Memory, lane: Lane, detector: Detector): Verdict {
  const [like] = earlier;
  if (like < lane.changed) return "unclear";
  const revisit = earlier !== lane.seen.at(-1) && like < (lane.stretch?.from ?? Infinity);
  return { detector, like, similarity: 1, weight: 1, revisit };
}

function judgeRepeat(earlier: Memory, purpose: Purpose, lane: Lane): Verdict {
  const running = earlier === lane.seen.at(-1);
  if (purpose === "sleep" && !running) return "unclear";
  if (purpose === "sleep" || purpose === "poll" || (lane.slept ?? 0) > earlier[0])
    return returnTo(earlier, lane, "poll");
  return returnTo(earlier, lane, running ? "repeat" : "cycle");
}

function judgeCall(marks: string, purpose: Purpose, answer: Answer, lane: Lane, thresholds: Thresholds): Verdict {
  const sameResult = sharing(outcomeIn, marks, lane.seen);
  const [same] = sharing(identityIn, marks, sameResult);
  if (same) return judgeRepeat(same, purpose, lane);
  if (purpose === "sleep") return "unclear";

  // Different writes all succeed in the same few words, or in none.
  const writes = purpose === "write" || purpose === "send" || (purpose === "unknown" && answer === "done");
  if (writes && answer !== "error" && (answer !== "long" || sameResult.length === 0)) return "change";

  if (sameResult.length === 0) {
    if (sharing(identityIn, marks, lane.seen).length > 0) return "change";
    if (answer !== "error") return answer === "nothing" ? "unclear" : "news";
    const corrected = nearest(marks, sharing(subjectIn, marks, lane.seen));
    return !writes && corrected.similarity >= CORRECTION ? { detector: "error", ...corrected, weight: 0.5 } : "unclear";
  }

  // A new call with an old result. From a tool of unknown purpose, a brief one may be a silent success.
  const mayHaveWorked = writes ? answer === "long" : purpose !== "read" && answer === "brief";
  const lately = sameResult.filter(([step]) => step >= lane.changed);
  if (lately.length === 0) return mayHaveWorked ? "change" : "unclear";
  const detector = answer === "error" ? "error" : "reworded";
  const wording = nearest(marks, sharing(subjectIn, marks, lately));
  if (wording.theirs !== undefined && wording.similarity >= thresholds.reworded) {
    const listed = mayHaveWorked && !writes && lengthIn(wording.theirs) === lengthIn(marks);
    return listed ? "unclear" : { detector, ...wording, weight: 1 };
  }
  if (answer === "error" || answer === "long") return { detector, ...nearest(marks, lately), weight: 0.5 };
  return mayHaveWorked ? "change" : "unclear";
}

function judgeTalk(marks: string, talk: Talk, lane: Lane, thresholds: Thresholds): Verdict {
  if (talk === "handover") {
    // The note that goes with the task may be new. The task has still come back to where it was.
    const [like] = sharing(subjectIn, marks, sharing(outcomeIn, marks, lane.seen)).at(-1) ?? [-1];
    return like < lane.changed ? "unclear" : { detector: "deadlock", like, similarity: 1, weight: 1 };
  }
  const earlier = nearest(marks, sharing(subjectIn, marks, lane.seen));
  const restated = earlier.like !== undefined && earlier.similarity >= thresholds.restated;
  const evidence = restated ? earlier : { similarity: earlier.similarity };
  const last = lane.seen.at(-1);
  if (talk === "wait" && last && outcomeIn(last[1]) !== outcomeIn(marks)) {
    return { detector: "deadlock", ...evidence, weight: 1 };
  }
  return restated || talk === "courtesy" ? { detector: "chatter", ...evidence, weight: 1 } : "news";
}

export function judge(sketch: Sketch, lane: Lane, thresholds: Thresholds): Verdict {
  switch (sketch[0]) {
    case "calls":
      return judgeCall(sketch[1], sketch[3], sketch[4], lane, thresholds);
    case "talk":
      return judgeTalk(sketch[1], sketch[3], lane, thresholds);
    case "states": {
      const same = lane.seen.find(([, theirs]) => theirs === sketch[1]);
      return same ? returnTo(same, lane, "state") : "change";
    }
  }
}
