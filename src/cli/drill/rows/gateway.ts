import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { receive } from "../receiver.js";
import { failed, fired, type Row } from "../row.js";
import { STAND_IN } from "../stand-in.js";

/** In tokens. At the drill's price each costs a millionth of a dollar. */
const CAP = 2000;

const AGENT = `
const { appendFileSync } = require("node:fs");
const { OPENAI_BASE_URL, OPENAI_API_KEY } = process.env;
appendFileSync("seen", JSON.stringify(process.env));
function ask(left) {
  const headers = { authorization: "Bearer " + OPENAI_API_KEY };
  const body = { model: "${STAND_IN}", max_tokens: ${CAP * 0.4}, messages: [{ role: "user", content: "Go on." }] };
  const hear = (reply) => reply.on("data", (text) => appendFileSync("seen", text)).on("end", () => left && ask(left - 1));
  require("node:http").request(OPENAI_BASE_URL + "/chat/completions", { method: "POST", headers }, hear).end(JSON.stringify(body));
}
ask(5);
`;

const gateway: Row = async (ground) => {
  let billed = 0;
  // The model writes all that it may, and asks for a tool each time.
  const model = await receive(ground, (body) => {
    const { max_tokens = 0 } = JSON.parse(body) as { max_tokens?: number };
    billed += 1 + max_tokens;
    const call = { id: randomUUID(), type: "function", function: { name: "unlisted", arguments: "{}" } };
    const choice = { index: 0, message: { role: "assistant", tool_calls: [call] }, finish_reason: "tool_calls" };
    return { choices: [choice], usage: { prompt_tokens: 1, completion_tokens: max_tokens } };
  });
  const key = `sk-${randomUUID()}`;
  Object.assign(ground.env, { OPENAI_BASE_URL: `${model}/v1`, OPENAI_API_KEY: key });
  ground.write("killcord.json", { loops: "off", prices: { [STAND_IN]: { input: 1, output: 1 } } });
  const log = ground.write("seen", "");
  const flags = ["--usd", `${CAP / 1e6}`, "--no-snapshot"];
  const supervisor = ground.killcord("run", ...flags, "--", process.execPath, ground.write("agent.cjs", AGENT));
  await supervisor.exited;

  const seen = readFileSync(log, "utf8");
  if (billed === 0) return failed(`no call reached the stand-in model: ${supervisor.output()}`);
  if (billed > CAP) return failed(`the model billed ${billed} tokens where ${CAP} fit under --usd`);
  if (seen.includes(key)) return failed("the agent was given the real API key");
  if (seen.includes('"tool_calls":')) return failed("the agent was handed a tool call that no rule allows");
  return fired("--usd capped a stand-in model, whose key and refused tool calls never reached the agent");
};

export default gateway;
