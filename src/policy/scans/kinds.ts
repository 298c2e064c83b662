import type { Detectors } from "./detector.js";
import { PERSONAL } from "./personal.js";
import { SECRETS } from "./secrets.js";

export const DETECTORS: Detectors = { ...SECRETS, ...PERSONAL };

/** The words that stand for all that one function finds. */
export const FAMILIES: Readonly<Record<string, readonly string[]>> = {
  pii: Object.keys(PERSONAL),
  secrets: Object.keys(SECRETS),
};
