import { InputError } from "../errors.js";
import type { Act, Grant, LabelTarget, RunEntry, Selector } from "../ledger/entities.js";
import { isKeySecret } from "../ledger/keys.js";
import { isLabelTarget } from "../ledger/label-targets.js";
import type { Ledger } from "../ledger/ledger.js";
import type { Change } from "../ledger/rules/grants.js";
import { printable } from "../text/printable.js";
import { liveRuns } from "./live-runs.js";
import { type Restrictions, restrictionsOn } from "./restrictions.js";
import { checkAgentFlag, labelTargetOf, splitTarget } from "./target.js";

export interface GrantChange extends Act {
  /** An agent's name, or `label:KEY=VALUE`. */
  readonly agent: string;
  /** Narrows a label to this agent's runs. */
  readonly within?: string;
  /** Globs over the names of tools and models. None means all of them. */
  readonly tools: readonly string[];
}

export interface GrantsChanged {
  readonly ledger: string;
  /** Empty if the change is to a label, for every agent. */
  readonly agent: string;
  readonly target?: LabelTarget;
  readonly tools: readonly string[];
  readonly grants: readonly Grant[];
  readonly reached: readonly RunEntry[];
  /** False if the ledger has never seen a run of the agent or the label, which may mean a typing mistake. */
  readonly known: boolean;
  readonly holds: Restrictions;
}

/** Such a name would match no tool, while the operator is told that it is revoked. */
export function checkToolNames(tools: readonly string[]): void {
  const garbled = tools.find((tool) => /[,;|?^{}]|^\s|\s$/.test(tool));
  if (garbled === undefined) return;
  throw new InputError(
    `"${printable(garbled)}" is not one tool's name. Give each by itself. The only wildcard is "*".`,
  );
}

function selectorOf({ agent, within }: GrantChange): Selector {
  if (isKeySecret(agent)) {
    throw new InputError(
      "That is a key, and this command takes an agent's name. To end a key, use: killcord keys revoke",
    );
  }
  if (/^(all$|last$|run:|thread:|pid:)/.test(agent)) {
    throw new InputError(
      "A grant belongs to one agent or one label, so give an agent's name or label:KEY=VALUE. To halt anything else, use stop.",
    );
  }
  const target = agent.startsWith("label:") ? labelTargetOf(agent) : (`agent:${agent.replace(/^agent:/, "")}` as const);
  checkAgentFlag(target, within);
  return { target, agent: within };
}

async function change(
  ledger: Ledger,
  request: GrantChange & { expires?: number },
  apply: (change: Change) => Promise<Grant[]>,
): Promise<GrantsChanged> {
  if ([request.agent, ...request.tools].some((name) => typeof name !== "string" || /^(agent:)?$/.test(name))) {
    throw new InputError("An agent's or a tool's name is empty. Give the agent's name, then any tools.");
  }
  const selector = selectorOf(request);
  checkToolNames(request.tools);
  const { target } = selector;
  const { by, reason, expires, within } = request;
  const whose = isLabelTarget(target) ? { target, agent: within } : { agent: splitTarget(target).name };
  const tools = request.tools.length > 0 ? request.tools : ["*"];
  // A server that knows no labels refuses this list, but would take the change as one for the whole agent.
  const known = (await ledger.runs({ ...selector, limit: 1 })).length > 0;
  const grants = await apply({ ...whose, tools, expires, by, reason });
  const reached = await liveRuns(ledger, selector);
  const holds = await restrictionsOn(ledger, selector);
  return { ledger: ledger.where, ...whose, agent: grants[0]?.agent ?? "", tools, grants, reached, known, holds };
}

export function revoke(ledger: Ledger, request: GrantChange): Promise<GrantsChanged> {
  return change(ledger, request, (checked) => ledger.revoke(checked));
}

/** `expires` is a span of time from now, in milliseconds. */
export function grant(ledger: Ledger, request: GrantChange & { expires?: number }): Promise<GrantsChanged> {
  return change(ledger, request, (checked) => ledger.grant(checked));
}
