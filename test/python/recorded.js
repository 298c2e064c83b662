// Runs a Python agent against a real server. Every byte is recorded on its way there, and searched for marked text.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { Receiver } from "ws";
import { startPython } from "../support/python.js";
import { testServer } from "../support/server.js";
import { workplace } from "../support/workplace.js";

/** The marks that the tests in this folder use. A pattern for any mark would also match ids and times by chance. */
const sources = readdirSync(import.meta.dirname).map((name) => readFileSync(join(import.meta.dirname, name), "utf8"));
const MARKS = [...new Set(sources.join("\n").match(/MARK(?!S\b)[A-Z]+|7777\d{4}/g))].sort();

/** A proxy in front of `url`. A client masks its WebSocket frames, so those are also recorded unmasked. */
async function recordingProxy(t, url) {
  const [heard, messages] = [[], []];
  const proxy = createServer((outer) => {
    let frames;
    outer.on("data", (data) => {
      heard.push(data);
      frames?.write(Buffer.from(data));
      if (!frames && data.includes("Upgrade: websocket"))
        frames = new Receiver({ isServer: true }).on("message", (message) => messages.push(message));
    });
    pipeline(outer, connect(new URL(url).port, "127.0.0.1"), outer, () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  function marks() {
    const sent = String(Buffer.concat([...heard, ...messages])).toUpperCase();
    return MARKS.filter((mark) => sent.includes(mark));
  }
  return { url: `http://127.0.0.1:${proxy.address().port}`, marks, messages };
}

export async function play(t, source, { installed, env, place = workplace(t) } = {}) {
  const server = await testServer(t);
  const proxy = await recordingProxy(t, server.url);
  const own = { ...(await server.envOf("agent:support")), KILLCORD_URL: proxy.url, ...env };
  if (!installed) Object.assign(own, { PATH: "", KILLCORD_BIN: "" });
  own.OPERATOR = JSON.stringify({ url: server.url, key: await server.keyOf("operator") });
  const { code, stderr } = await startPython(t, ["-c", source], { env: own, cwd: place.folder }).done;
  assert.equal(code, 0, stderr);
  assert.ok((await server.ledger.runs({})).every(({ state }) => ["completed", "halted", "blocked"].includes(state)));
  return { server, marks: proxy.marks(), messages: proxy.messages.map(String) };
}
