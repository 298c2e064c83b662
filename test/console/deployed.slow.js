// Runs each of the console's browser tests again, against the servers of deployment.js.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { root } from "../../scripts/root.js";
import { noChromium } from "../support/browser.js";
import { scratch, scrubbedEnv } from "../support/environment.js";
import { needsPostgres } from "../support/postgres.js";
import { startNode } from "../support/processes.js";
import { needsOpenssl } from "../support/tls-proxy.js";

const folder = join(root, "test/console");
const files = readdirSync(folder).filter(
  (name) => /\.(test|slow)\.js$/.test(name) && /setStage\(t/.test(readFileSync(join(folder, name), "utf8")),
);
const skip = noChromium || needsPostgres.skip || needsOpenssl.skip;

for (const name of files) {
  test(`${name} passes with two servers on Postgres, behind a TLS proxy`, { skip }, async (t) => {
    // The proxy's certificate is made after the test's process has started. The processes that the test starts check it.
    const env = scrubbedEnv(scratch(t), { TEST_DEPLOYED: "1", NODE_TLS_REJECT_UNAUTHORIZED: "0" });
    const { code, stdout, stderr } = await startNode(t, ["--test-reporter=spec", join(folder, name)], { env }).done;
    assert.equal(code, 0, stdout + stderr);
  });
}
