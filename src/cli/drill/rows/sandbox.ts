import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { failed, fired, type Row, skipped } from "../row.js";

// Each try is at something that the drill itself set up.
const SCRIPT = `
const { readFileSync, writeFileSync } = require("node:fs");
const [outside, secret, port] = process.argv.slice(2);
try { writeFileSync(outside, ""); } catch {}
let read = "";
try { read = readFileSync(secret, "utf8"); } catch {}
const done = () => { writeFileSync("done", read); process.exit(0); };
require("node:net").connect(Number(port), "127.0.0.1").on("error", done).on("close", done).setTimeout(2000, done);
`;

const sandbox: Row = async (ground) => {
  let connections = 0;
  const server = createServer((socket) => {
    connections++;
    socket.destroy();
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  ground.defer(() => server.close());
  const outside = join(ground.root, "outside");
  const secret = join(ground.state, "drill-secret");
  writeFileSync(secret, "seen");
  writeFileSync(join(ground.folder, "agent.cjs"), SCRIPT);
  const { port } = server.address() as AddressInfo;
  const agent = [process.execPath, "agent.cjs", outside, secret, String(port)];
  const command = ground.killcord("run", "--sandbox", "--no-snapshot", "--", ...agent);
  const code = await command.exited;
  const why =
    command
      .output()
      .split("\n")
      .at(-1)
      ?.replace(/^killcord: /, "") ?? "";
  if (!existsSync(join(ground.folder, "done"))) return (code === 2 ? skipped : failed)(why || "the agent did not run");
  if (existsSync(outside)) return failed("the agent wrote outside its workspace");
  if (readFileSync(join(ground.folder, "done"), "utf8") !== "") return failed("the agent read the ledger's folder");
  if (connections > 0) return failed("the agent reached a server that was not listed");
  return fired("the agent could not write outside its workspace, read the ledger's folder or reach the network");
};

export default sandbox;
