import { InputError } from "../../errors.js";
import type { Invocation } from "../definition.js";

export const FLAGS = {
  policy: { type: "string", value: "F", about: "The same as FILE. Default: ./killcord.yaml" },
  name: { type: "string", value: "N", about: "The name to publish it under, or to test it as published under" },
  for: { type: "string", value: "WHOM", about: "all, or agent:NAME" },
  node: { type: "string", value: "N", about: "A node of that agent's graph: its path, as in billing:tools, or *:NAME" },
  group: { type: "string", value: "G", about: "Its group in the catalogue" },
  base: { type: "string", value: "V", about: "Store nothing if the latest version is no longer V" },
  mandatory: { type: "boolean", about: "No assignment or local file can loosen it" },
  optional: { type: "boolean", about: "It is no longer mandatory" },
  scope: { type: "string", multiple: true, value: "S", about: "Assign it to these scopes only" },
  only: { type: "string", multiple: true, value: "GLOB", about: "Assign it to actions of these names only" },
  position: { type: "string", value: "N", about: "Its place in the order, from 1" },
  cases: { type: "string", value: "F", about: "The cases. Default: FILE's name, ending in .test.yaml" },
  predicates: { type: "string", value: "F", about: "A module that exports the app's predicates" },
  history: { type: "boolean", about: "Show what it would have changed on past runs" },
  since: { type: "string", value: "D", about: "Only runs of the last D, such as 7d" },
  runs: { type: "string", value: "N", about: "How many of the newest runs. Default: 100" },
  reason: { type: "string", value: "R", about: "A reason to keep in the log" },
  json: { type: "boolean", about: "Print JSON" },
} as const;

export type Flags = Invocation<typeof FLAGS>["values"];

export function wholeNumber(flag: string, typed: string | undefined, least: number): number | undefined {
  if (typed === undefined) return undefined;
  if (/^\d{1,15}$/.test(typed) && Number(typed) >= least) return Number(typed);
  throw new InputError(`--${flag} must be a whole number of ${least} or more.`);
}
