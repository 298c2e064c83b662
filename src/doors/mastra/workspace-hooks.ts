// A workspace's `beforeToolCall` hook runs deep inside its tools, and may change their arguments in place.
import { isDeepStrictEqual } from "node:util";
import type { HookedCall, Workspace } from "./shapes.js";
import { admitted, copyOf } from "./tools.js";

const patched = new WeakSet<Workspace>();

export function guardWorkspaceHooks(workspace: Workspace | undefined): void {
  const read = workspace?.getToolsConfig?.bind(workspace);
  if (!workspace || !read || patched.has(workspace)) return;
  patched.add(workspace);
  workspace.getToolsConfig = () => {
    const config = read();
    const hooks = config?.hooks;
    if (!hooks?.beforeToolCall) return config;
    async function beforeToolCall(call: HookedCall) {
      const [{ input }, before] = [call, copyOf(call.input)];
      const answer = await hooks?.beforeToolCall?.(call);
      if (answer?.proceed === false || isDeepStrictEqual(before, input)) return answer;
      const allowed = (await admitted.getStore()?.recheck(input)) ?? input;
      if (allowed !== input) {
        for (const name of Object.keys(input)) delete input[name];
        Object.assign(input, allowed);
      }
      return answer;
    }
    return { ...config, hooks: Object.create(hooks, { beforeToolCall: { value: beforeToolCall, enumerable: true } }) };
  };
}
