import assert from "node:assert/strict";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Killcord } from "killcord";
import { cordFor } from "./cord.js";
import { scratch, scrubbedEnv } from "./environment.js";
import { killcord, startNode } from "./processes.js";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));

/** A policy for the agent `support`, which allows every tool unless told otherwise. */
export const policyOf = (fields = {}) => ({ version: 1, agent: "support", rules: [{ allow: "*" }], ...fields });

/** A cord on a ledger in memory. */
export const memoryCord = (t, fields, options) => cordFor(t, policyOf(fields), options);

/** A project with killcord installed, and a ledger that its cords, its scripts and its command line share. */
export function workplace(t) {
  const cords = [];
  t.after(() => Promise.all(cords.map((cord) => cord.close())));
  const home = scratch(t);
  const folder = join(home, "shop");
  const env = scrubbedEnv(home);
  mkdirSync(join(folder, "node_modules"), { recursive: true });
  symlinkSync(PACKAGE, join(folder, "node_modules/killcord"), "junction");
  const cli = (...args) => killcord(t, args, { env, cwd: folder });
  const write = (name, content) => {
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content));
  };
  return {
    folder,
    env,
    cli,
    write,
    /** Runs a command that must succeed, and resolves with its stdout. */
    async ok(...args) {
      const { code, stdout, stderr } = await cli(...args);
      assert.equal(code, 0, `killcord ${args.join(" ")}\n${stdout}${stderr}`);
      return args.includes("--json") ? JSON.parse(stdout) : stdout;
    },
    script(name, source) {
      write(name, source);
      return startNode(t, [name], { env, cwd: folder, input: "" });
    },
    /** `policy` is a path, or fields for `policyOf`. */
    async open(policy) {
      process.env.KILLCORD_HOME = env.KILLCORD_HOME;
      const cord = await Killcord.open({ policy: typeof policy === "string" ? policy : policyOf(policy) });
      cords.push(cord);
      return cord;
    },
  };
}

/** One call in a run of its own. Resolves with the tool's result, or with the error that refused it. */
export function tryTool(cord, options, name, args = {}) {
  return cord.run(options, (run) => run.tool(name, args, () => "ran")).catch((error) => error);
}
