// The functions of the SDK that this door calls, from the build that made the app's agents.
import { withRequire } from "../../host/bundled-require.js";
import { diskRequire } from "../../host/package-files.js";
import commonJsCore from "./commonjs-core.cjs";
import type { Agent, Span, Tool } from "./shapes.js";

export interface Core {
  readonly Agent: new () => object;
  readonly NoopTrace: new () => object;
  getCurrentSpan(): Span | null;
  withTraceContext<T>(context: { trace: object }, work: () => T): T;
  /**
   * Parses a call as the tool will. It gives nothing for a tool that another copy of the SDK made. For a tool with
   * conditional approval, it throws unless the result is plain data.
   */
  prepareFunctionToolInput(
    tool: Partial<Tool>,
    json: string,
  ): { readonly result: { readonly success: boolean; readonly value?: unknown } } | undefined;
}

/** Whether the app has loaded the CommonJS build from the disk. Then the other build need not be loaded. */
function requiredFromDisk(agent: Agent): boolean {
  try {
    const { cache, resolve } = diskRequire();
    const main = cache[resolve("@openai/agents-core")]?.exports;
    return main !== undefined && agent instanceof main.Agent;
  } catch {
    return false;
  }
}

const join = (parts: readonly object[]): Core => Object.assign({}, ...parts);

async function load(agent: Agent): Promise<Core> {
  const commonJs = () => join(withRequire(commonJsCore));
  if (requiredFromDisk(agent)) return commonJs();
  const imported = join(
    await Promise.all([import("@openai/agents-core"), import("@openai/agents-core/utils/internal")]),
  );
  if (agent instanceof imported.Agent) return imported;
  // A bundle can hold both builds.
  const required = commonJs();
  return agent instanceof required.Agent ? required : imported;
}

const loaded = new WeakMap<object, Promise<Core | undefined>>();

/** Undefined where the package is not within killcord's reach. The guardrails judge every call without it. */
export function coreOf(agent: Agent): Promise<Core | undefined> {
  const core = loaded.get(agent.constructor) ?? load(agent).catch(() => undefined);
  loaded.set(agent.constructor, core);
  return core;
}
