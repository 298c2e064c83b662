import { createHmac } from "node:crypto";
import { fitsAnyGlob } from "../text/glob.js";
import type { LoopSettings } from "./settings.js";
import type { Step } from "./step.js";

/** A step reduced to keyed fingerprints: plain JSON of a bounded size, with no content. */
export type Sketch = readonly (string | number)[];

/** Undefined for a step that is not looked at. */
export function sketch(step: Step, settings: LoopSettings, key: string): Sketch | undefined {
  if (step.kind === "call" && fitsAnyGlob(settings.ignore, step.name)) return undefined;
  return [createHmac("sha256", key).update(JSON.stringify(step)).digest("base64url").slice(0, 12)];
}
