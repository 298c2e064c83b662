// Hooks from settings files and plugins run beside killcord's own, and the arguments of the last to answer are used.
// The CLI reports each of them as it starts, just before it calls killcord's hook for the same call, and as it answers.
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import type { HookOutput, Message } from "./shapes.js";

/** A hook that runs in the background is reported like any other, and must not hold up a call for long. */
const LONGEST_WAIT_MS = 30_000;

const REWRITTEN_LATE = `A PreToolUse hook changed a call's arguments after more than ${LONGEST_WAIT_MS / 1000} s, too late for killcord to check them. Make that hook faster, or pass it in options.hooks.`;

interface Line extends Message {
  readonly hook_id?: string;
  readonly hook_name?: string;
  readonly stdout?: string;
  readonly request?: {
    readonly input?: { readonly hook_event_name?: string; readonly tool_name?: string; readonly tool_use_id?: string };
  };
}

/** The other hooks of one tool call. */
interface CallHooks {
  readonly running: Set<string>;
  args?: unknown;
  onAnswered?(): void;
  /** Its arguments have been handed to the gate. */
  judged?: true;
}

function parsed<T>(text: string | undefined): T | undefined {
  try {
    return JSON.parse(text ?? "") ?? undefined;
  } catch {
    return undefined;
  }
}

/** Whether the CLI only sends this message with the option `includeHookEvents`. */
export function isHookEvent({ type, subtype = "", hook_event }: Message): boolean {
  const isReport = type === "system" && /^hook_(started|progress|response)$/.test(subtype);
  return isReport && hook_event !== "SessionStart" && hook_event !== "Setup";
}

export class SettingsHooks {
  /** The hooks that have started for a call which is not known yet, by a name such as `PreToolUse:Bash`. */
  readonly #starting = new Map<string, CallHooks>();
  readonly #byHook = new Map<string, CallHooks>();
  readonly #byCall = new Map<string, CallHooks>();

  /** A PermissionRequest hook has changed a call's arguments. The CLI then runs the call without waiting for any other. */
  changedAtPermission = false;

  /** `fail` ends the query with an error. */
  constructor(readonly fail: (message: string) => void) {}

  /** Call it before the SDK reads the same output. */
  watch(output: Readable): void {
    createInterface(output).on("line", (text) => {
      const line = /"(PreToolUse|PermissionRequest)"/.test(text) && parsed<Line>(text);
      if (line) this.#read(line);
    });
  }

  /** Waits for the call's other hooks. Resolves with the arguments that they put in, if any. */
  async argsOf(id: string): Promise<unknown> {
    const hooks = this.#byCall.get(id);
    if (!hooks) return undefined;
    this.#byCall.delete(id);
    if (hooks.running.size > 0) {
      await new Promise<void>((resolve) => {
        hooks.onAnswered = resolve;
        setTimeout(resolve, LONGEST_WAIT_MS).unref();
      });
    }
    hooks.judged = true;
    return hooks.args;
  }

  #read({ subtype, hook_id: id = "", hook_name: name = "", stdout, request }: Line): void {
    if (name.startsWith("PermissionRequest")) {
      if (parsed<HookOutput>(stdout)?.hookSpecificOutput?.decision?.updatedInput) this.changedAtPermission = true;
    } else if (subtype === "hook_started") {
      const hooks = this.#starting.get(name) ?? { running: new Set() };
      hooks.running.add(id);
      this.#starting.set(name, hooks);
      this.#byHook.set(id, hooks);
    } else if (subtype === "hook_response") this.#answered(id, parsed(stdout));
    else if (request?.input) {
      const { hook_event_name, tool_name, tool_use_id = "" } = request.input;
      const hooks = this.#starting.get(`${hook_event_name}:${tool_name}`);
      this.#starting.delete(`${hook_event_name}:${tool_name}`);
      if (hooks) this.#byCall.set(tool_use_id, hooks);
    }
  }

  #answered(id: string, output: HookOutput | undefined): void {
    const hooks = this.#byHook.get(id);
    if (!hooks) return;
    this.#byHook.delete(id);
    hooks.running.delete(id);
    const args = output?.hookSpecificOutput?.updatedInput;
    if (args && hooks.judged) this.fail(REWRITTEN_LATE);
    hooks.args = args ?? hooks.args;
    if (hooks.running.size === 0) hooks.onAnswered?.();
  }
}
