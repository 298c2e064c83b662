import assert from "node:assert/strict";
import { by } from "./world.js";

const typesOf = ({ letters }) => letters.map(({ notice }) => `${notice.type} ${notice.agent ?? notice.target}`);

export default {
  async "a letter goes to one sender at a time, until it is disposed of or a day old"({ start, stop, clock }) {
    const ledgers = [(await start()).ledger, (await start({}, { process: 1 })).ledger];
    const [one, other] = ledgers;
    const place = { agent: "support", sink: "s" };
    const collect = (ledger) => ledger.collect({ ...place, limit: 1 });
    await stop("thread:early");
    await one.enlist({ ...place, on: ["stop"] });
    await stop("agent:support", "pause");
    await stop("agent:support");
    const [first, ...others] = (await Promise.all(ledgers.map(collect))).flatMap(({ letters }) => letters);
    assert.deepEqual([first.notice.type, first.notice.by, first.tries, others], ["stop", by, 0, []]);

    clock.advance(30_000);
    assert.deepEqual((await collect(other)).letters, [{ ...first, tries: 1 }], "its sender died");
    await other.dispose({ ...place, ids: [first.id], retry: 1000 });
    assert.deepEqual(await collect(one), { letters: [], waiting: 1, due: false });
    clock.advance(1000);
    assert.equal((await one.collect({ ...place, limit: 0 })).due, true);
    assert.equal((await collect(one)).letters[0].id, first.id);
    await one.dispose({ ...place, ids: [first.id] });
    assert.deepEqual(await collect(one), { letters: [], waiting: 0, due: false });

    await stop("all");
    clock.advance(86_400_000);
    assert.deepEqual(await collect(one), { letters: [], waiting: 0, due: false });
  },

  async "agents that share a sink each collect their own news, and one letter of a stop of all"({ start, stop }) {
    const runs = { support: await start({}, { thread: "t" }), billing: await start({ agent: "billing" }) };
    const collect = async (agent) => typesOf(await runs[agent].ledger.collect({ agent, sink: "s", limit: 9 }));
    for (const [agent, { ledger }] of Object.entries(runs))
      await ledger.enlist({ agent, sink: "s", on: ["stop", "end"] });
    await (await start({}, { parent: runs.support.id })).end("completed");
    await stop("thread:t");
    await runs.support.end("halted");
    await stop("all");
    assert.deepEqual(await collect("billing"), ["stop all"]);
    assert.deepEqual(await collect("support"), ["stop thread:t", "end support"]);
  },
};
