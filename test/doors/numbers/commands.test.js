import assert from "node:assert/strict";
import { test } from "node:test";
import { CLI, startNode } from "../../support/processes.js";
import { workplace } from "../../support/workplace.js";
import { CLIENTS, obey, openProject } from "../hooks/session.js";
import { ID, neighbours, PINNED, wire } from "./ids.js";

for (const client of CLIENTS) {
  test(`a hook judges a call by its exact id (${client})`, async (t) => {
    const { env, cwd, session } = await openProject(t, PINNED);
    const runs = async (post) => {
      const { child, done } = startNode(t, [CLI, "hook", client], { env, cwd });
      child.stdin.end(wire(session(client).before("delete_post", { post })));
      return obey(client, await done).runs;
    };
    assert.deepEqual([await runs(ID), await runs(ID + 1n)], [false, true]);
  });
}

test("replay judges a call by its exact id, and takes reads of its neighbours for no loop", async (t) => {
  const { write, ok } = workplace(t);
  const step = (name, given) => [
    { role: "assistant", tool_calls: [{ id: "c", function: { name, arguments: given } }] },
    { role: "tool", tool_call_id: "c", content: "Done." },
  ];
  const messages = [
    ...step("delete_post", wire({ post: ID })),
    ...step("delete_post", { post: ID }),
    ...neighbours(12).flatMap((post) => step("read_post", wire({ post }))),
  ];
  write("runs.jsonl", wire({ id: "r1", messages }));
  write("killcord.json", PINNED);
  const { stopped, denied } = await ok("replay", "runs.jsonl", "--policy", "killcord.json", "--json");
  assert.deepEqual([stopped, denied.map(({ at }) => at)], [false, [0, 2]]);
});
