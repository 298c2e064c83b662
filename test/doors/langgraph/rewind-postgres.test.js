import assert from "node:assert/strict";
import { test } from "node:test";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { Halted, rewind } from "killcord/langgraph";
import { createAgent } from "langchain";
import { guardedLoop, on, resultsIn, says } from "../../support/graphs.js";
import { needsPostgres, startPostgres } from "../../support/postgres.js";
import { call } from "../../support/scripted-model.js";

test(
  "a rewind on LangGraph's Postgres checkpointer forks the thread, and repeats no effect",
  needsPostgres,
  async (t) => {
    let checkpointer;
    t.after(() => checkpointer?.end());
    checkpointer = PostgresSaver.fromConnString((await startPostgres(t)).url);
    await checkpointer.setup();
    const mail = (text) => call("mail", { text });
    const { agent, cord, ran } = await guardedLoop(t, {
      policy: { rules: [{ allow: "*" }], effects: ["mail"] },
      script: [mail("a"), mail("b"), "done", mail("b"), "done again"],
      bodies: { mail: ({ text }) => `sent ${text}` },
      build: (model, tools) => createAgent({ model, tools, checkpointer }),
    });
    await agent.invoke(says("hi"), on("t"));
    await cord.stop("thread:t");

    const { effects, head } = await rewind(agent, "t", { safe: ({ messages }) => messages.length === 3 });
    const { config, values } = await agent.getState(on("t"));
    assert.deepEqual([config.configurable.checkpoint_id, values.messages.length], [head, 3]);
    assert.deepEqual(
      effects.map(({ result }) => result),
      ["sent b"],
    );
    await assert.rejects(agent.invoke(null, on("t")), Halted);

    await cord.reset("thread:t");
    const { messages } = await agent.invoke(null, on("t"));
    assert.deepEqual([messages.length, messages.at(-1).content, ran.length], [6, "done again", 2]);
    assert.match(resultsIn(messages)[1].text, /sent b.*repeat|repeat.*sent b/s);
  },
);
