// `killcord demo --console`: a server on a throwaway ledger, and four agents that use it.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { bareEnv } from "../../host/bare-env.js";
import { MAIN } from "../../host/main-path.js";
import { linkTo } from "../../ledger/keys.js";
import type { Ledger } from "../../ledger/ledger.js";
import { localStore } from "../../ledger/open.js";
import { startServer } from "../../server/server.js";
import { paint, print, tell } from "../output.js";

const AGENT = fileURLToPath(new URL("agent.js", import.meta.url));
const EXIT_GRACE = 5000;
const by = "demo";

const rules = (...lines: string[]): string => ["version: 1", "rules:", ...lines, ""].join("\n");
const cap = (cents: number): string =>
  rules(
    "  - deny: issue_refund",
    `    when: args.cents > ${cents}`,
    "    reason: That is more than any order is worth.",
  );

async function publishPolicies(ledger: Ledger): Promise<void> {
  const secrets = rules('  - deny: "*"', "    when: secrets(args)", "    reason: Never pass on a credential.");
  const personal = rules(
    "  - deny: send_*",
    "    when: pii(args, ['card'])",
    "    reason: Never send a card's number.",
  );
  await ledger.mandate({ name: "no-secrets", group: "Privacy", text: secrets, mandatory: "all", by });
  await ledger.publish({ name: "no-cards", group: "Privacy", text: personal, by });
  await ledger.publish({ name: "refund-cap", group: "Money", text: cap(500_000), by });
  await ledger.publish({ name: "refund-cap", text: cap(200_000), reason: "The largest order is $2,000.", by });
  await ledger.assign({ agent: "support", policies: [{ policy: "no-cards" }], by });
  await ledger.assign({ agent: "support", node: "tools", policies: [{ policy: "refund-cap" }], by });
}

async function end(child: ChildProcess): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  const forceExit = setTimeout(() => child.kill("SIGKILL"), EXIT_GRACE);
  child.stdin?.on("error", () => {}).end();
  await once(child, "exit");
  clearTimeout(forceExit);
}

/** Resolves once the user has interrupted it, and all that it started has ended. */
export async function showConsole(root: string, port: number): Promise<void> {
  const interrupted = new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, resolve);
  });
  const env = bareEnv(root);
  const project = join(root, "project");
  for (const folder of [project, join(root, "home")]) mkdirSync(folder);
  writeFileSync(join(project, "README.md"), "Written by a person.\n");

  const store = localStore(env);
  const server = await startServer({ store, port, env, warn: tell });
  const children: ChildProcess[] = [];
  try {
    await publishPolicies(server.ledger);
    for (const name of ["support", "billing", "research", "coder"]) {
      const { key } = await server.keyring.add({ role: "agent", name, by });
      const supervised = name === "coder";
      const command = supervised ? [MAIN, "run", "--agent", name, "--", process.execPath, AGENT, name] : [AGENT, name];
      const child = spawn(process.execPath, command, {
        cwd: project,
        env: { ...env, KILLCORD_URL: server.address, KILLCORD_KEY: key },
        stdio: ["pipe", "ignore", supervised ? "ignore" : "inherit"],
      });
      children.push(child.on("error", (error) => tell(`The agent ${name} did not start: ${error.message}`)));
    }
    const { secret } = await server.keyring.link({ role: "admin", name: "you" });
    print(`Four agents with scripted models are at work, and ${paint("bold", "research")} is running away. Stop it:\n`);
    print(`  ${paint("bold", linkTo(server.url, secret))}\n`);
    print("The link signs you in once. No money is spent. Ctrl-C ends the demo and deletes its ledger.");
    await interrupted;
  } finally {
    await Promise.all(children.map(end));
    await server.close();
    await store.close();
  }
}
