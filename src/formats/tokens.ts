// How many tokens a prompt or a reply comes to, in any API's or framework's form. Most models have no public tokenizer.

import type { Fields } from "../text/fields.js";
import { stringifyJson } from "../text/json.js";
import { fieldsOf, isRecord } from "../text/record.js";
import { readMessage } from "./langchain/messages.js";

/** Prose has about four bytes to a token, and code and Chinese about three. */
export const LIKELY_BYTES_PER_TOKEN = 3;
const FEWEST_BYTES_PER_TOKEN = 2;
/** A picture's price has little to do with its size in base64. A document or a recording costs more as it grows. */
const LIKELY_ATTACHMENT = 1600;
const LARGEST_ATTACHMENT = 5000;
const DOCUMENT_BYTES_PER_TOKEN = 20;
/** What stands around the text of a message. */
const MESSAGE_BYTES = 9;
const DEEPEST = 200;

const ATTACHMENT = /^(?!.*search).*(image|audio|video|file|document|media|screenshot)/;
/** Gemini's and Bedrock's attachments have no type, and are known by their key. */
const ATTACHMENT_KEY = /^(inline_?data|file_?data|image|document|video|audio)$/i;
/** The keys that lead from a message to its parts. Under any other, a thing called a file is JSON that the model reads. */
const PARTS_KEY = /^(content|output|parts|toolResult)$/;
export const ENCODED = /^(data:[^,]{0,200},|[\w+/-]{256})/;
export const REFERENCE = /^((https?|gs|s3):\/\/|files?[-_/])/;
/** Clients move these marks from request to request, and providers' caches take no notice of them. */
const CACHE_MARK = /^(cache_?control|cachePoint)$/i;
const BILLING_LINE = "x-anthropic-billing-header:";

/** The strings, addresses and bytes in an attachment, up to three levels deep, apart from its marks. */
function contentsOf(value: unknown, depth = 3): unknown[] {
  if (!isRecord(value) || !isPlain(value)) return [value];
  const inner = Object.entries(value).filter(([key]) => depth > 0 && key !== "type" && !CACHE_MARK.test(key));
  return inner.flatMap(([, content]) => contentsOf(content, depth - 1));
}

const isBytes = (leaf: unknown) => ArrayBuffer.isView(leaf) || (typeof leaf === "string" && ENCODED.test(leaf));
const isReference = (leaf: unknown) => leaf instanceof URL || (typeof leaf === "string" && REFERENCE.test(leaf));
const isPlain = (value: object) => [Object.prototype, null].includes(Object.getPrototypeOf(value));

export class TokenCount {
  /** The documents, recordings and videos that are given by id or address, and so may be of any length. */
  readonly references: string[] = [];
  audio = false;
  /** For how long the prompt asks to be cached, if it does. */
  cache: "short" | "long" | undefined;
  /** All that was counted, in a form that is the same each time that a client sends it. */
  readonly texts: string[] = [];
  #bytes = 0;
  #attachments = 0;
  #documentBytes = 0;
  readonly #within = new Set<object>();

  constructor(value: unknown) {
    this.#add(value, "", true);
  }

  get likely(): number {
    return Math.ceil(this.#bytes / LIKELY_BYTES_PER_TOKEN) + this.#attachments * LIKELY_ATTACHMENT;
  }

  get most(): number {
    const inText = this.#bytes / FEWEST_BYTES_PER_TOKEN + this.#documentBytes / DOCUMENT_BYTES_PER_TOKEN;
    return Math.ceil(inText) + this.#attachments * LARGEST_ATTACHMENT;
  }

  #add(value: unknown, key: string, isPart: boolean): void {
    if (value === undefined || value === null || typeof value === "function") return;
    if (typeof value !== "object") {
      const text = String(value);
      this.#bytes += Buffer.byteLength(text);
      if (key !== "type" && !text.startsWith(BILLING_LINE)) this.texts.push(text);
    } else if (CACHE_MARK.test(key)) {
      this.cache = fieldsOf(value).ttl === "1h" ? "long" : (this.cache ?? "short");
    } else if (!this.#within.has(value) && this.#within.size < DEEPEST) {
      this.#within.add(value);
      if (Array.isArray(value)) for (const item of value) this.#add(item, key, isPart);
      else this.#addObject(value as Fields, key, isPart);
      this.#within.delete(value);
    }
  }

  #addObject(value: Fields, key: string, isPart: boolean): void {
    const message = (!isPlain(value) || value.type === "constructor") && readMessage(value);
    const kind = ATTACHMENT_KEY.test(key)
      ? key
      : typeof value.type === "string" && ATTACHMENT.test(value.type) && value.type;
    const inWords = /^(text|content)$/.test(String(fieldsOf(value.source).type));
    if (message) {
      this.#bytes += MESSAGE_BYTES;
      this.texts.push(message.role);
      this.#add(message.content, "content", true);
      this.#add(message.calls, "calls", false);
    } else if (kind && !inWords && (isPart || contentsOf(value).some(isBytes))) {
      this.#addAttachment(value, kind);
    } else if (ArrayBuffer.isView(value)) {
      this.#attachments++;
    } else if (!isPlain(value)) {
      this.#add(jsonOf(value), key, false);
    } else {
      for (const name in value) {
        // The name, with its quotes, its colon and a comma.
        if (value[name] !== undefined) this.#bytes += name.length + 4;
        this.#add(value[name], name, isPart && (PARTS_KEY.test(name) || ATTACHMENT_KEY.test(name)));
      }
    }
  }

  #addAttachment(part: Fields, kind: string): void {
    const media = `${kind} ${part.mimeType ?? part.mime_type ?? part.mediaType}`;
    const contents = contentsOf(part);
    const texts = contents.map((content) =>
      ArrayBuffer.isView(content)
        ? Buffer.from(content.buffer, content.byteOffset, content.byteLength).toString("base64")
        : (jsonOf(content) ?? ""),
    );
    this.texts.push(texts.join());
    this.#attachments++;
    if (part.cache_control) this.#add(part.cache_control, "cache_control", false);
    this.audio ||= /audio|video/.test(media);
    if (/image|screenshot/.test(media)) return;
    this.#documentBytes += texts.reduce((bytes, text) => bytes + text.length, 0);
    const holders = [part, fieldsOf(part.file), fieldsOf(part.source)];
    const ids = holders.flatMap(({ file_id, fileId }) => file_id ?? fileId ?? []);
    if (!contents.some(isBytes)) this.references.push(...[...ids, ...contents.filter(isReference)].map(String));
  }
}

function jsonOf(value: unknown): string | undefined {
  try {
    return typeof value === "string" ? value : stringifyJson(value);
  } catch {
    return undefined;
  }
}

export const tokensIn = (value: unknown): number => new TokenCount(value).likely;
