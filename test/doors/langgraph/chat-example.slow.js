import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../../scripts/root.js";
import { startNode } from "../../support/processes.js";
import { until } from "../../support/until.js";
import { startUpstream } from "../../support/upstream.js";
import { workplace } from "../../support/workplace.js";

test("the chat example holds an answer with personal data, and gives that same answer after a kill", async (t) => {
  const upstream = await startUpstream(t, [
    { text: "Write to ann@corp.test." },
    { text: "Call +44 7700 900123." },
    { text: "Goodbye." },
  ]);
  const place = workplace(t);
  const cord = await place.open();
  const start = (input) =>
    startNode(t, [join(root, "examples/chat/chat.js")], {
      cwd: place.folder,
      env: { ...place.env, ...upstream.env },
      input,
    });
  const waitsFor = ({ output }, nth) =>
    until("an answer is held", () => [...output.stdout.matchAll(/killcord approve (\w+)/g)][nth]?.[1]);

  const first = start("How do I reach Ann?\n");
  const id = await waitsFor(first, 0);
  first.child.kill("SIGKILL");
  assert.doesNotMatch((await first.done).stdout, /corp/);

  const second = start("And by phone?\nThanks.\n");
  assert.equal(await waitsFor(second, 0), id);
  await cord.approve(id);
  await cord.reject(await waitsFor(second, 1));
  const { code, stdout } = await second.done;
  assert.deepEqual(stdout.match(/(?<=^assistant: ).*/gm), [
    "Write to ann@corp.test.",
    "Sorry, I cannot share that.",
    "Goodbye.",
  ]);
  assert.deepEqual([code, upstream.requests.length], [0, 3]);
});
