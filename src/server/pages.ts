// The console's files. They hold no data, so they need no key.
import { readFile } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { extname, join } from "node:path";
import { Refused } from "../ledger/http/protocol.js";

const TYPES: Readonly<Record<string, string>> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".json": "application/json",
  ".webmanifest": "application/manifest+json",
  ".svg": "image/svg+xml",
  ".png": "image/png",
  ".ico": "image/x-icon",
  ".woff2": "font/woff2",
  ".wasm": "application/wasm",
  ".txt": "text/plain; charset=utf-8",
};

const HEADERS = {
  "content-security-policy": [
    "default-src 'none'",
    ...["script", "style", "connect", "font", "worker", "manifest"].map((kind) => `${kind}-src 'self'`),
    "img-src 'self' data:",
    ...["base-uri", "form-action", "frame-ancestors"].map((directive) => `${directive} 'none'`),
  ].join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "same-origin",
  "x-content-type-options": "nosniff",
};

/** No part of it begins with a dot, so it cannot leave the folder. */
const FILE = /^(\/[\w-][\w.-]*)+$/;
/** The names of these hold a hash of their content. */
const ASSETS = "/assets/";

export function pagesIn(folder: string) {
  const read = (path: string) => readFile(join(folder, path)).catch(() => undefined);

  return async (path: string, { method }: IncomingMessage, response: ServerResponse): Promise<void> => {
    if (method !== "GET" && method !== "HEAD") throw new Refused(404, "The API is under /api/v1");
    const file = FILE.test(path) && extname(path) in TYPES ? await read(path) : undefined;
    // The console has a URL for everything, and one page for them all.
    const body = file ?? (path.startsWith(ASSETS) ? undefined : await read("index.html"));
    if (!body) throw new Refused(404, "There is no such page. The API is described at /api/v1/openapi.json");
    response.writeHead(200, {
      ...HEADERS,
      "content-type": TYPES[file ? extname(path) : ".html"],
      "content-length": body.length,
      "cache-control": path.startsWith(ASSETS) ? "max-age=31536000, immutable" : "no-cache",
    });
    response.end(body);
  };
}
