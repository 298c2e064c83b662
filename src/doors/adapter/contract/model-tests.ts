// What every door that sees model calls must do, given the same replies.
import assert from "node:assert/strict";
import { it, type TestContext } from "node:test";
import { openLedger } from "../../../ledger/open.js";
import { type Script, startModelServer } from "./model-server.js";
import { setHome } from "./stage.js";
import type { ContractOptions, ModelScene, Play } from "./types.js";

const NOUNS = ["ant", "bridge", "cloud", "drum", "eagle", "fern", "glass", "harbour", "ink", "jade", "kite", "lemon"];
const calling = (name: string, index: number) => ({ call: { name, args: { at: NOUNS[index % NOUNS.length] } } });
const tokens = (prompt_tokens: number, completion_tokens: number, more?: object) => ({
  prompt_tokens,
  completion_tokens,
  total_tokens: prompt_tokens + completion_tokens,
  ...more,
});
const REASONED = tokens(180, 20, { total_tokens: 2000, completion_tokens_details: { reasoning_tokens: 1800 } });

/** What a reply says beside its message, and what that costs in millionths of a dollar. */
const BILLS: [object, number][] = [
  [{ usage: tokens(1000, 100, { prompt_tokens_details: { cached_tokens: 800 } }) }, 200 * 2.5 + 800 * 1.25 + 100 * 10],
  [{ usage: REASONED }, 180 * 2.5 + 1820 * 10],
  [{ usage: tokens(1000, 100, { cost: 0.0123, is_byok: false }) }, 12_300],
  [{ usage: tokens(1000, 100), service_tier: "priority" }, 1000 * 4.25 + 100 * 17],
];

/** Registers the tests of metering with `node:test`. `play` runs the framework once, through the door. */
export function testModelContract(
  door: string,
  play: Play<ModelScene>,
  { skip }: Pick<ContractOptions, "skip"> = {},
): void {
  const test = (title: string, body: (t: TestContext) => Promise<void>) => skip?.test(title) || it(title, body);

  async function played(t: TestContext, policy: object, script: Script, scene?: Partial<ModelScene>) {
    const { variables, requests } = await startModelServer(t, script);
    const { env, file } = setHome(t, { rules: [{ allow: "*" }], ...policy });
    const { halted } = await play(t, { policy: file, env: { ...env, ...variables }, ...scene });
    const ledger = await openLedger({ env });
    const records = await ledger.records({}).finally(() => ledger.close());
    return {
      requests,
      halted,
      charges: records.flatMap((record) => ("usage" in record && record.usage ? [record.usd] : [])),
    };
  }

  for (const stream of [false, true]) {
    test(`${door} charges for each reply what the provider bills (streamed: ${stream})`, async (t) => {
      const script: Script = (index) => ({
        ...(index < BILLS.length - 1 && calling("look", index)),
        fields: BILLS[index]?.[0],
      });
      const { charges } = await played(t, { budgets: [{ usd: 5 }] }, script, { stream });
      assert.deepEqual(
        charges,
        BILLS.map(([, cost]) => cost),
      );
    });

    test(`${door} lowers a limit on the output that does not fit the budget (streamed: ${stream})`, async (t) => {
      let cost = 0;
      const script: Script = (_index, { max_tokens, max_completion_tokens }) => {
        const output = max_completion_tokens ?? max_tokens ?? 16_000;
        cost += 20 * 2.5 + output * 10;
        return { fields: { usage: tokens(20, output) } };
      };
      const { halted } = await played(t, { budgets: [{ usd: 0.05 }] }, script, { stream, maxTokens: 16_000 });
      assert.ok(!halted && cost > 40_000 && cost <= 50_000, `${cost}`);
    });
  }

  test(`${door} holds a budget of tokens where reasoning is reported beside the completion`, async (t) => {
    const script: Script = (index) => ({ ...calling("look", index), fields: { usage: REASONED } });
    const { requests, halted } = await played(t, { budgets: [{ tokens: 20_000 }] }, script);
    assert.ok(halted && requests.length >= 8 && requests.length <= 10, `${requests.length}`);
  });

  test(`${door} counts a call that does not pass the framework's model`, async (t) => {
    const data = [{ index: 0, embedding: [1] }];
    const embedded = { fields: { data, usage: { prompt_tokens: 2_000_000, total_tokens: 2_000_000 } } };
    const script: Script = (index, { messages }) => (messages ? calling("embed", index) : embedded);
    const { charges, halted } = await played(t, { budgets: [{ usd: 0.1 }] }, script, { maxTokens: 300 });
    assert.deepEqual([halted, charges.filter((usd) => usd === 40_000).length], [true, 2]);
  });

  test(`${door} keeps a warning and a nudge in their places in every later request`, async (t) => {
    const replies = [0, 1, 2, 2, 2, 3, 4].map((index) => calling("look", index));
    const script: Script = (index) => replies[index] ?? {};
    const { requests } = await played(t, { budgets: [{ calls: 100, warn: 0.02 }] }, script);
    const sent = requests.map(({ messages }) => JSON.stringify(messages).slice(0, -1));
    assert.equal(sent.at(-1)?.match(/killcord: /g)?.length, 2);
    for (const [index, later] of sent.slice(1).entries())
      assert.equal(later.slice(0, sent[index]?.length), sent[index]);
  });
}
