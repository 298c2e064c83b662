import { once } from "node:events";
import { defineCommand } from "../command.js";

export default defineCommand({
  usage: "gate [--server]",
  about: `The Python package starts this by itself to judge its actions on this machine. It prints its address as
JSON, and ends once its input has closed and no process is connected.`,
  options: { server: { type: "boolean", about: "Use the ledger of the server at KILLCORD_URL" } },
  arity: [0, 0],
  async run({ values }) {
    const { servePrivately } = await import("../../doors/remote/private.js");
    // The agent reads this pipe, and may end before the last alert has been sent.
    process.stderr.on("error", () => {});
    const closed = once(process.stdin.resume(), "close");
    await servePrivately(closed, (address) => console.log(JSON.stringify({ address })), values.server);
  },
});
