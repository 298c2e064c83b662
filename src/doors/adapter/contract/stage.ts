// The policy, ledger, tools and scripted model of one test.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { Killcord } from "../../../killcord.js";
import { openLedger } from "../../../ledger/open.js";
import { scratch, scrubbedEnv } from "./environment.js";
import type { HistoryMessage, Play, Scene, ScriptedCall } from "./types.js";
import { until } from "./until.js";

const ANSWERS: Readonly<Record<string, string>> = {
  lookup: "Nothing found.",
  pay: "Paid.",
  wipe: "Wiped.",
  unlisted: "Done.",
  write_file: "Written.",
  charge: "Error: the bank is down.",
};
export const TOOLS = Object.keys(ANSWERS);

const rulesFor = (named: (name: string) => string) => [
  { allow: named("lookup") },
  { allow: named("pay"), when: "args.cents <= 500" },
  { review: named("pay"), id: "large", when: "args.cents > 500 && args.cents <= 5000", reason: "A large payment." },
  { deny: named("wipe"), id: "no-wiping", reason: "Nothing is ever wiped." },
];

/** It yields calls, and gets back the text that the model read. */
type Script = () => Generator<ScriptedCall, void, string> | AsyncGenerator<ScriptedCall, void, string>;

export const pay = (cents: number, to = "ann"): ScriptedCall => ({ name: "pay", args: { cents, to } });
export const lookup = (query: string): ScriptedCall => ({ name: "lookup", args: { query } });
export const once = (call: ScriptedCall): Script =>
  function* () {
    yield call;
  };

/** Gives this process a ledger of its own until `t` ends. The tests stop agents, so they must never reach the user's. */
export function setHome(t: TestContext, policy: object) {
  const home = scratch(t);
  const [env, file] = [scrubbedEnv(home), join(home, "killcord.json")];
  writeFileSync(file, JSON.stringify({ version: 1, agent: "contract", ...policy }));
  const setVariables = (from: NodeJS.ProcessEnv): void => {
    const ours = (name: string) => name.startsWith("KILLCORD_");
    for (const name of Object.keys(process.env).filter(ours)) Reflect.deleteProperty(process.env, name);
    for (const name of Object.keys(from).filter(ours)) process.env[name] = from[name];
  };
  const before = { ...process.env };
  setVariables(env);
  t.after(() => setVariables(before));
  return { home, env, file };
}

export async function setStage(t: TestContext, play: Play<Scene>, policy?: object, named = (name: string) => name) {
  const { home, env, file } = setHome(t, { rules: rulesFor(named), ...policy });
  const ledger = await openLedger({ env });
  const operator = await Killcord.open({ policy: file });
  t.after(() => Promise.all([operator.close(), ledger.close()]));
  const ran: ScriptedCall[] = [];
  const pending = () => ledger.reviews({ state: "pending" });
  async function run(script: Script, history: HistoryMessage[] = [{ role: "user", content: "Go." }]) {
    const model = script();
    return play(t, {
      policy: file,
      env,
      history,
      tools: TOOLS,
      next: async (text = "") => (await model.next(text)).value ?? undefined,
      perform({ name, args }) {
        ran.push({ name, args });
        return ANSWERS[name] ?? "";
      },
      decided: () => until("the review is decided", async () => (await pending()).length === 0),
    });
  }
  return { home, env, file, ledger, operator, ran, pending, run };
}
