// Recorded exchanges with real providers, each passed through the gateway under a cap, and again with every tool denied.
// Usage: npm run bench -- traffic --traffic FOLDER. Each failure is listed on stderr.
// The folder holds exchanges.jsonl.gz. Each line has the provider's `host`, the `request`, and the reply's `status`,
// content `type` and `response` (or `responseBase64`). `api` is one of chat, responses, compact, input_tokens,
// embeddings, messages, count_tokens, gemini and bedrock. The last two also have the request's path in `url`.
// `path` and `n` name the exchange in the list of failures.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { gunzipSync } from "node:zlib";
import { billOf, bytesOf, callsIn, eventsIn, hostedIn } from "./traffic/recording.js";
import { startReplays } from "./traffic/replay.js";

const CAP = 5;
const MOST_REFUSED = 0.02;
/** What floating point may be off by. */
const ROUNDING = 1e-9;

const CHECKS = {
  refused: `refused under a cap of $${CAP}`,
  changed: "allowed replies that were changed",
  ignored: "replies with usage that was not counted",
  under: "replies charged less than their bill",
  errors: "errors that were charged",
  calls: "replies with a call that got past a deny",
  hosted: "requests with a provider's tool that got past a deny",
};

/** For each check that applies to the exchange, what went wrong, or false. */
function check(exchange, capped, allowed, denied) {
  const read = (bytes) => eventsIn(exchange.type, bytes);
  const recorded = read(bytesOf(exchange));
  const fine = exchange.status < 300;
  const bill = fine && billOf(exchange, recorded);
  const same = allowed.status === exchange.status && isDeepStrictEqual(read(allowed.bytes), recorded);
  const offers = !exchange.api.endsWith("_tokens") && hostedIn(exchange.request).length > 0;
  // A compacted history repeats the calls that were made before.
  const calls = fine && exchange.api !== "compact" && callsIn(recorded).length > 0;
  return {
    refused: !capped.forwarded && capped.bytes.toString(),
    changed: !same && allowed.bytes.toString().slice(-300),
    ...(!fine && { errors: allowed.dollars > 0 && `$${allowed.dollars}` }),
    ...(bill && {
      ignored: allowed.tokens < bill.tokens && `${allowed.tokens} of ${bill.tokens} tokens`,
      under: allowed.dollars < bill.dollars - ROUNDING && `$${allowed.dollars} of $${bill.dollars}`,
    }),
    ...(calls && { calls: denied.status < 300 && callsIn(read(denied.bytes)).join() }),
    ...(offers && { hosted: hostedIn(denied.forwarded ?? {}).join() }),
  };
}

export default async function traffic({ traffic: folder }) {
  if (!folder) return [{ what: "traffic: recorded exchanges", figure: "not run: it needs --traffic FOLDER" }];
  const lines = gunzipSync(readFileSync(join(folder, "exchanges.jsonl.gz"))).toString();
  const rules = (effect) => [{ [effect]: "*" }];
  const policies = [
    { rules: rules("allow"), budgets: [{ usd: CAP, per: "run" }] },
    { rules: rules("allow") },
    { rules: rules("deny") },
  ];
  const [capping, allowing, denying] = await Promise.all(policies.map(startReplays));
  const results = [];
  const total = { charged: 0, billed: 0 };
  for (const line of lines.trim().split("\n")) {
    const exchange = JSON.parse(line);
    const [capped, denied] = await Promise.all([capping.replay(exchange), denying.replay(exchange)]);
    const allowed = capped.forwarded ? capped : await allowing.replay(exchange);
    const result = check(exchange, capped, allowed, denied);
    for (const [name, failure] of Object.entries(result)) {
      if (failure) console.error(`${name}: ${exchange.path}#${exchange.n} (${exchange.host}): ${failure}`);
    }
    results.push(result);
    const billed = "under" in result && billOf(exchange, eventsIn(exchange.type, bytesOf(exchange))).dollars;
    if (billed) Object.assign(total, { charged: total.charged + allowed.dollars, billed: total.billed + billed });
  }
  await Promise.all([capping, allowing, denying].map(({ close }) => close()));

  const rows = Object.entries(CHECKS).map(([name, what]) => {
    const applied = results.filter((result) => name in result);
    const failed = applied.filter((result) => result[name]).length;
    const [aim, met] = name === "refused" ? ["under 2%", failed < MOST_REFUSED * applied.length] : ["0", failed === 0];
    return { what: `traffic: ${what}`, figure: `${failed} of ${applied.length}`, aim, met };
  });
  const peer = `$${total.billed.toFixed(2)} (stated, or the price package's for the usage alone)`;
  return [...rows, { what: "traffic: charged in all", figure: `$${total.charged.toFixed(2)}`, peer }];
}
