// What an operator's filters find. Each takes a short cut, which must leave nothing out.
import assert from "node:assert/strict";

const namesIn = (records) => records.filter(({ kind }) => kind === "action").map(({ name }) => name);

export default {
  async "records since a time include those of a run that began before it, and of one that has ended"(world) {
    const [old, long] = [await world.start({}), await world.start({})];
    await world.call(old, "early");
    await world.call(long, "early");
    const since = world.clock.advance(1000);
    await world.call(long, "late");
    await long.end("completed");
    world.clock.advance(1000);
    assert.deepEqual(namesIn(await world.operator.records({ since })), ["late"]);
    assert.deepEqual(namesIn(await world.operator.records({ since, target: `run:${old.id}` })), []);
  },

  async "refusals are listed apart from what ran"({ start, call, operator }) {
    const run = await start({ rules: [{ allow: "read" }] });
    for (const name of ["read", "write", "read", "delete"]) await call(run, name);
    assert.deepEqual(namesIn(await operator.records({ refused: true })), ["write", "delete"]);
  },
};
