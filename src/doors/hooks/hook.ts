// A hook's process, from stdin to stdout. The clients run a call whose hook fails, so every failure is a refusal here.

import { existsSync, readFileSync } from "node:fs";
import type { Readable } from "node:stream";
import { InputError, messageOf } from "../../errors.js";
import { readBody } from "../../text/body.js";
import { decodeText } from "../../text/decode.js";
import { formatDuration, parseDuration } from "../../text/duration.js";
import { printable } from "../../text/printable.js";
import { refusalText } from "../refusals.js";
import { answerEvent } from "./answer.js";
import { type Answer, clientNamed } from "./clients.js";
import { type Envelope, readEnvelope, readEvent } from "./event.js";

export interface HookOptions {
  readonly client: string;
  readonly policy?: string;
  /** The hook is set for every project. */
  readonly global?: boolean;
  readonly deadline?: string;
  /** Saves the project at each step, if no supervisor does. */
  readonly snapshot?: boolean;
  readonly env: NodeJS.ProcessEnv;
}

export interface HookOutput {
  /** 2 blocks the call in every client, with `stderr` as the reason. It is for input that cannot be answered. */
  readonly code: 0 | 2;
  readonly stdout: string;
  readonly stderr: string;
}

/** Below the shortest timeout that a client has by default, Gemini's minute. */
const DEFAULT_DEADLINE = "45s";
const MOST_INPUT_BYTES = 64 * 1024 * 1024;

/** Never rejects. `crashed` is to reject if the process meets an error that nothing caught. */
export async function runHook(
  input: Readable,
  options: HookOptions,
  crashed: Promise<never> = new Promise(() => {}),
): Promise<HookOutput> {
  const timers: NodeJS.Timeout[] = [];
  try {
    const client = clientNamed(options.client);
    const deadline = readDeadline(options.deadline ?? DEFAULT_DEADLINE);
    const waiting = new AbortController();
    timers.push(setTimeout(() => waiting.abort(), deadline - Math.min(deadline / 2, 5000)));
    const late = new Promise<never>((_, reject) => {
      timers.push(setTimeout(() => reject(new Error(`No answer came in ${formatDuration(deadline)}.`)), deadline));
    });
    const inTime = <T>(work: Promise<T>) => Promise.race([work, late, crashed]);

    const bytes = await inTime(readBody(input, MOST_INPUT_BYTES));
    if (!bytes) throw new InputError("The event is over the limit of 64 MiB.");
    const { env, policy, global, snapshot } = options;
    const envelope = readEnvelope(client, decodeText(bytes), env);
    if (!envelope) return { code: 0, stdout: "", stderr: "" };
    if (envelope.phase === "settings") return printed(envelope, answerSettingsChange(envelope, global));
    const hook = global ? `${client.id}-global` : client.id;
    const request = { client: envelope.client, hook, env, policy, global, snapshot, signal: waiting.signal };
    const answer = async () => answerEvent({ ...request, event: readEvent(envelope) });
    return printed(envelope, await inTime(answer()).catch((error) => failed(envelope, error)));
  } catch (error) {
    return { code: 2, stdout: "", stderr: `Refused by killcord: ${printable(messageOf(error))}\n` };
  } finally {
    timers.forEach(clearTimeout);
  }
}

/** Claude Code reloads its settings as they change, so `git stash -u` or an older branch would turn the hooks off. */
function answerSettingsChange({ fields: { source, file_path: file } }: Envelope, global = false): Answer {
  if (source !== (global ? "user_settings" : "project_settings") || typeof file !== "string") return { kind: "pass" };
  if (existsSync(file) && readFileSync(file, "utf8").includes(" hook claude-code")) return { kind: "pass" };
  return { kind: "refuse", reason: "killcord: this change removes its hooks, so it applies from the next session." };
}

function readDeadline(typed: string): number {
  const deadline = parseDuration(typed);
  if (deadline && deadline <= 86_400_000) return deadline;
  throw new InputError(`--deadline must be a time such as 45s, and at most a day, not ${JSON.stringify(typed)}.`);
}

/** Only a call is held back. The user may still talk to the agent, and a result that exists is not hidden. */
function failed({ phase }: Envelope, error: unknown): Answer {
  if (phase !== "before") return { kind: "pass", warning: `killcord: ${messageOf(error)}` };
  return { kind: "refuse", reason: refusalText(error) };
}

function printed({ client, name, phase }: Envelope, answer: Answer): HookOutput {
  const reply = client.reply(name, phase, answer);
  return { code: 0, stdout: reply ? `${JSON.stringify(reply)}\n` : "", stderr: "" };
}
