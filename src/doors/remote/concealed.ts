// An agent on another machine sends an outline in place of each text and number (python/src/killcord/_wire/conceal.py).
// Metering and loop detection get stand-ins made from those. A rule gets the real value, which the agent is asked for.
import { z } from "zod";
import { Unavailable } from "../../errors.js";
import { ENCODED, REFERENCE } from "../../formats/tokens.js";
import type { Action } from "../../gate/action.js";
import { isCall } from "../../gate/claim-builder.js";
import type { Run } from "../../gate/run.js";
import { checked } from "../../ledger/http/exchange.js";
import { MAX_BODY_BYTES } from "../../ledger/http/protocol.js";
import { sleepsByName } from "../../loops/calls.js";
import { CUTS, lettersOf, SIGNS, standInFor } from "../../loops/outline.js";
import { captureFieldsOf } from "../../policy/capture.js";
import type { Fields } from "../../text/fields.js";
import { fieldsOf, isRecord } from "../../text/record.js";
import type { Ask } from "./requests.js";

/** Past either of these, a rule reads so much of an action that all of it is asked for. */
const MOST_PATHS = 1000;
const MOST_ROUNDS = 20;
/** On a thread with more, any call may have had one. */
const MOST_REVIEWS = 100;

/** How a text may start, by which the meter knows an attachment. */
const FORMS = [
  { find: ENCODED.source, within: 300, example: "data:," },
  { find: REFERENCE.source, within: 10, example: "https://" },
];

/** The answer to `patterns`. */
export const PATTERNS = {
  forms: FORMS,
  signs: SIGNS,
  cuts: CUTS,
  /** The values that say what kind of thing a message or a part of one is. They are sent as they are. */
  structure: [
    "|system|developer|user|human|assistant|ai|tool|function|Command|error|success|text|content|1h",
    "(input_|output_)?(image|audio|video|file|document|media|screenshot)(_url)?",
    "(image|audio|video)/[a-z0-9]{2,5}|application/pdf",
  ].join("|"),
  /** The fields of a provider's reply that bear on its cost. */
  billing: [
    "usage(Metadata|_breakdown)?|tool_usage|x_groq|model|modelVersion|service_tier|object|type|status|index",
    "finish_?[rR]eason|stop_reason|container_id|memory_limit|quality|size|partial_images",
  ].join("|"),
};

/** What the agent must send unasked, since the gate cannot wait for it then. */
export function readsOf({ policy: { readsUser, capture }, subagent, claims }: Run): object {
  const paths = capture.fields.map((field) => field.split("."));
  const pathsIn = (field: string) => paths.filter(([first]) => first === field).map((path) => path.slice(1));
  const kinds = paths.length > 0 ? ["tool", "mcp", "rag", "retriever", "model", "node", "chain"] : [];
  return {
    key: claims?.opened.key,
    words: readsUser && !subagent,
    bytes: capture.bytes,
    capture: Object.fromEntries(kinds.map((kind) => [kind, captureFieldsOf(kind).map(pathsIn)])),
  };
}

/** A person's decision on a call is found by the fingerprint of its real arguments, also if no rule asks for it any more. */
export async function wantIfReviewed({ reviewed, ledger, thread, agent }: Run, action: Action): Promise<void> {
  if (!reviewed || !isCall(action)) return;
  const reviews = await ledger.reviews({ target: `thread:${thread}`, agent, limit: MOST_REVIEWS });
  if (reviews.length === MOST_REVIEWS || reviews.some(({ name }) => name === action.name))
    action.remote?.concealed?.wantAll();
}

const size = z.int().min(0).max(MAX_BODY_BYTES);
const hex = z.string().regex(/^([\da-f]{16})?$/);
const upTo = <T extends z.ZodType>(item: T) => z.array(item).max(100);
const details = z.tuple([size, size, hex, upTo(size), upTo(z.tuple([size, hex])), upTo(size)]);
const outline = z.tuple([size, hex, z.union([size, z.literal("number"), z.null()]), details.optional()]);

/** Replaces the outlines in one request. */
class StandIns {
  #room = 2 * MAX_BODY_BYTES;

  constructor(readonly mark: string) {}

  isOutline(value: unknown): value is string {
    return typeof value === "string" && value.startsWith(this.mark);
  }

  read(text: string) {
    return checked<z.output<typeof outline>>(outline, JSON.parse(text.slice(this.mark.length)));
  }

  /** An `exact` stand-in has the size of its text, even if that cuts its fingerprint short. */
  in(value: unknown, exact = false): unknown {
    if (this.isOutline(value)) return this.#standIn(value, exact);
    if (Array.isArray(value)) return value.map((item) => this.in(item, exact));
    if (!isRecord(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [this.in(key), this.in(item, exact)]));
  }

  #standIn(text: string, exact: boolean): string {
    const [bytes, fingerprint, form, details] = this.read(text);
    this.#room -= details ? details[0] + 2 * details[1] : bytes;
    if (this.#room < 0) throw new Unavailable(`It is too large to judge: over ${MAX_BODY_BYTES >> 19} MiB of text.`);
    if (details) return standInFor(details);
    const start = (typeof form === "number" && FORMS[form]?.example) || "";
    const padded = `${start}${lettersOf(fingerprint)}`.padEnd(bytes, ".");
    return exact ? padded.slice(0, bytes) : padded;
  }
}

/** A request with stand-ins for its outlines. One that is judged keeps those, as `outlined`. */
export function withStandIns(message: Fields): Fields {
  const { mark, model, captured, ...rest } = message;
  if (typeof mark !== "string") return message;
  const standIns = new StandIns(mark);
  const args = model ? { messages: [fieldsOf(model).prompts].flat(2) } : message.args;
  const outlined = { args, state: message.state };
  return {
    ...fieldsOf(standIns.in(rest)),
    model: standIns.in(model, true),
    mark,
    captured,
    outlined,
  };
}

type Content = Pick<Action, "args" | "state">;

/** The arguments and the state of one action. */
export class ConcealedContent {
  readonly #wanted = new Map<string, readonly string[]>();
  #asked = 0;
  #rounds = 0;
  #standIns: StandIns;

  constructor(
    mark: string,
    private outlined: Content,
    /** What the action has now. */
    private current: Content,
    readonly captured: unknown,
    private readonly ask: Ask,
  ) {
    this.#standIns = new StandIns(mark);
  }

  /** Loop detection must know how long a tool sleeps, or it would take a patient agent for a stuck one. */
  wantSleep(tool: string): void {
    const numbers = sleepsByName(tool) ? Object.entries(fieldsOf(this.outlined.args)) : [];
    for (const [key, value] of numbers)
      if (this.#standIns.isOutline(value) && this.#standIns.read(value)[2] === "number") this.#want(["args", key]);
  }

  /** A copy in which reading a concealed value makes it wanted. A reviewer's edit is not concealed. */
  forRules(field: keyof Content, value: unknown): unknown {
    return value === this.current[field] ? this.#watched(this.outlined[field], [field]) : value;
  }

  wantAll(): void {
    for (const field of ["args", "state"] as const) this.#want([field]);
  }

  /** Takes in a state that was too large to send unasked. */
  withState(state: unknown): Content {
    this.#asked = 0;
    return this.#adopt({ state });
  }

  fetchMissing(): Promise<Content> | undefined {
    if (this.#wanted.size === this.#asked) return undefined;
    if (++this.#rounds > MOST_ROUNDS || this.#wanted.size > MOST_PATHS) this.wantAll();
    this.#asked = this.#wanted.size;
    const paths =
      this.#rounds > MOST_ROUNDS || this.#asked > MOST_PATHS ? [["args"], ["state"]] : this.#wanted.values();
    return this.ask("content", { paths: [...paths] }).then(({ args, state }) =>
      this.#adopt({ ...(args !== null && { args }), ...(state !== null && { state }) }),
    );
  }

  #adopt(outlined: Content): Content {
    this.#standIns = new StandIns(this.#standIns.mark);
    const fetched = this.#standIns.in(outlined) as Content;
    this.outlined = { ...this.outlined, ...outlined };
    this.current = { ...this.current, ...fetched };
    return fetched;
  }

  #want(path: readonly string[]): void {
    this.#wanted.set(JSON.stringify(path), path);
  }

  #watched(value: unknown, path: readonly string[]): unknown {
    const standIns = this.#standIns;
    if (standIns.isOutline(value)) {
      this.#want(path);
      // Wanted or not, a verdict on this is void. An agent that does not hand it over gets no other.
      if (this.#wanted.size === this.#asked) throw new Unavailable("Its agent did not send what a rule reads.");
      return value;
    }
    if (typeof value !== "object" || value === null) return value;
    const isList = Array.isArray(value);
    const copy: object = isList ? [] : {};
    for (const [key, item] of Object.entries(value)) {
      if (standIns.isOutline(key)) continue;
      const read = () => this.#watched(item, isList ? path : [...path, key]);
      Object.defineProperty(copy, key, {
        enumerable: true,
        configurable: true,
        ...(standIns.isOutline(item) ? { get: read } : { value: read() }),
      });
    }
    return Object.keys(value).some((key) => standIns.isOutline(key)) ? this.#wantingKeys(copy, path) : copy;
  }

  /** The agent sends all the keys of an object that a wanted path leads through. */
  #wantingKeys(copy: object, path: readonly string[]): object {
    const wanting = <Rest extends unknown[], T>(trap: (target: object, ...rest: Rest) => T) => {
      return (target: object, ...rest: Rest): T => {
        this.#want([...path, ""]);
        return trap(target, ...rest);
      };
    };
    const { get, has, ownKeys, getOwnPropertyDescriptor } = Reflect;
    return new Proxy(copy, {
      ...{ get: wanting(get), has: wanting(has), ownKeys: wanting(ownKeys) },
      getOwnPropertyDescriptor: wanting(getOwnPropertyDescriptor),
    });
  }
}
