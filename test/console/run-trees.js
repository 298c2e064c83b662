// Random trees of runs from a seed, made through real gates, with sums that are kept apart from the ledger's.
import { openGate } from "../support/internals.js";

const MAX_DEPTH = 2;
/** In dollars for a million tokens, and so in millionths of a dollar for one. `homemade` has no price. */
const PRICES = { small: 300, large: 7000 };

const policyOf = (agent) => ({
  version: 1,
  agent,
  rules: [{ allow: "search" }, { deny: "wire" }, { review: "refund" }],
  loops: "off",
  prices: Object.fromEntries(Object.entries(PRICES).map(([name, price]) => [name, { input: price, output: price }])),
});

/** Resolves with `runs`, each with what its tree adds up to, and with every model call that was `made`. */
export async function randomTrees(ledger, seed, trees) {
  let state = seed;
  const below = (limit) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  const pick = (...choices) => choices[below(choices.length)];
  const gates = {};
  for (const agent of ["planner", "worker"]) gates[agent] = await openGate({ policy: policyOf(agent), ledger });
  const [runs, made] = [[], []];

  async function grow(above) {
    const [agent, customer] = [pick("planner", "worker"), pick("acme", "globex")];
    const door = above.length === 0 ? pick("supervisor", "api") : "api";
    const run = await gates[agent].startRun({ door, labels: { customer }, parent: above[0]?.run ?? null });
    const own = {
      run,
      door,
      id: run.id,
      root: above.length === 0,
      steps: 0,
      refused: 0,
      tokens: 0,
      usd: 0,
      children: 0,
    };
    const line = [own, ...above];
    const add = (sums, to = line) => {
      for (const member of to) for (const [name, amount] of Object.entries(sums)) member[name] += amount;
    };
    runs.push(own);
    add({ children: 1 }, above);

    async function callModel() {
      const name = pick("small", "large", "small", "large", "homemade");
      const usage = { inputTokens: 1 + below(90), outputTokens: 1 + below(30) };
      const action = { scope: "model", name, estimate: usage };
      const outcome = { status: "ok", usage, estimated: below(8) === 0 || undefined };
      const { ticket } = await run.admit(action);
      // A gateway in the supervisor sees the same call.
      const gateway = above.at(-1)?.door === "supervisor" && below(2) === 0 ? above.at(-1) : undefined;
      const second = await gateway?.run.admit({ ...action, takes: { run: run.id, action: ticket.id } });
      await gateway?.run.settle(second.ticket, outcome);
      await run.settle(ticket, outcome);
      const tokens = usage.inputTokens + usage.outputTokens;
      const usd = tokens * (PRICES[name] ?? 0);
      add({ steps: 1 });
      add({ tokens, usd }, gateway ? [gateway] : line);
      made.push({ agent, model: name, "labels.customer": customer, tokens, usd });
    }

    async function callTool(name) {
      const { kind, ticket } = await run.admit({ scope: "tool", name, args: { n: below(1e6) } }, { reviews: "return" });
      if (kind !== "review") add({ steps: 1, refused: kind === "deny" ? 1 : 0 });
      if (kind !== "allow") return;
      if (above.length < MAX_DEPTH) await run.enter(() => grow(line), ticket.id);
      await run.settle(ticket, { status: "ok" });
    }

    for (let turns = 2 + below(3); turns > 0; turns--) {
      const tool = pick("search", "search", "wire", "refund", undefined, undefined, undefined);
      await (tool ? callTool(tool) : callModel());
    }
    await run.end("completed");
  }

  for (let tree = 0; tree < trees; tree++) await grow([]);
  for (const gate of Object.values(gates)) await gate.close();
  return { runs, made };
}
