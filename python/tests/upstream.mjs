// A stand-in for OpenAI that asks for two refunds and then answers. It prints its variables, and ends with its input.
import { startUpstream } from "../../test/support/upstream.js";

const refund = (order, cents) => ({ name: "issue_refund", args: { order, cents } });
const usage = { input: 70, output: 30 };
const { env } = await startUpstream({ after() {} }, ({ text }) =>
  text.includes("Refused by killcord")
    ? { text: "I refunded A-1 only.", usage }
    : { calls: [refund("A-1", 30_000), refund("A-2", 1_200_000)], usage },
);
console.log(JSON.stringify(env));
process.stdin.resume().on("close", () => process.exit());
