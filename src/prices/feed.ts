// The price package's feed, for models that are newer than the installed table. No call ever waits for it.
import { once } from "node:events";
import { existsSync, readFileSync, statSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { join } from "node:path";
import type { Provider } from "@pydantic/genai-prices";
import { homeFolder } from "../host/home.js";
import { writeJsonFile } from "../host/json-file.js";

const FRESH_MS = 3_600_000;
const RETRY_MS = 300_000;
const CONNECT_MS = 5000;
const TIMEOUT_MS = 30_000;
const MOST_BYTES = 20_000_000;

const feedFile = () => join(homeFolder(), "prices.json");
const savedAt = () => (existsSync(feedFile()) ? statSync(feedFile()).mtimeMs : 0);

let askedAt = 0;
/** The newest copy, where the home cannot be written. */
let unsaved: Provider[] | undefined;
let saved: { readonly at: number; readonly providers: Provider[] } | undefined;

function parseFeed(text: string): Provider[] {
  const providers: Provider[] = JSON.parse(text);
  if (!providers.every(({ models }) => Array.isArray(models))) throw new Error("it is no list of providers");
  return providers;
}

/** The copy that was last saved. It throws if there is none, or it cannot be read. */
export function savedFeed(): Provider[] {
  if (unsaved) return unsaved;
  const at = savedAt();
  if (saved?.at !== at) saved = { at, providers: parseFeed(readFileSync(feedFile(), "utf8")) };
  return saved.providers;
}

async function connectTo({ protocol, hostname, port }: URL): Promise<Socket> {
  const egress = new (await import("../host/egress.js")).Egress(process.env);
  // A connection that is being made keeps the process alive, so it is given up soon.
  setTimeout(() => egress.close(), CONNECT_MS).unref();
  if (protocol === "http:") return egress.connect(hostname, Number(port) || 80, "http");
  return egress.secure(await egress.connect(hostname, Number(port) || 443), hostname);
}

async function download(url: URL): Promise<string> {
  const [{ get }, socket] = await Promise.all([import("node:http"), connectTo(url)]);
  const options = { path: url.pathname + url.search, headers: { host: url.host } };
  const request = get({ ...options, createConnection: () => socket.unref(), signal: AbortSignal.timeout(TIMEOUT_MS) });
  request.on("error", () => {});
  const [reply] = (await once(request, "response")) as [IncomingMessage];
  let text = "";
  for await (const piece of reply.setEncoding("utf8")) {
    text += piece;
    if (text.length > MOST_BYTES) throw new Error("it is too large");
  }
  return text;
}

/** Saves a new copy, unless the last is recent or `KILLCORD_OFFLINE` is set. Resolves with whether it did. */
export async function refreshFeed(usualUrl: string): Promise<boolean> {
  const { KILLCORD_OFFLINE: offline = "", KILLCORD_PRICES_URL: url } = process.env;
  if (!/^(0|false|)$/i.test(offline.trim()) || Date.now() - askedAt < RETRY_MS) return false;
  askedAt = Date.now();
  if (Date.now() - savedAt() < FRESH_MS) return false;
  const text = await download(new URL(url?.trim() || usualUrl));
  const providers = parseFeed(text);
  try {
    writeJsonFile(feedFile(), text);
    unsaved = undefined;
  } catch {
    unsaved = providers;
  }
  return true;
}
