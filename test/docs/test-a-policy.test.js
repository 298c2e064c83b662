import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { GUIDE, openGuide } from "../support/docs.js";
import { tryTool } from "../support/workplace.js";

test("the guide's cases pass, a wrong one fails, and killcord.yaml is pushed to its own agent", GUIDE, async (t) => {
  const place = openGuide(t, "guides/test-a-policy.md");
  await place.follow();

  const cord = await place.open({ capture: true });
  await tryTool(cord, {}, "wipe", { all: true });
  assert.match(
    await place.ok("policy", "test", "--history", "--since", "7d"),
    /wipe +allow +deny .*"all":true.*changed 1 of 1 action in 1 run of support/s,
  );

  place.write("killcord.test.yaml", "- { tool: wipe, expect: allow }\n");
  const failed = await place.cli("policy", "test");
  assert.deepEqual([failed.code, /FAILED 1: wipe: expected allow, got deny/.test(failed.stdout)], [1, true]);
  place.write("killcord.test.yaml", "- { tool: wipe, expect: deny }\n- { tool: wipe }\n");
  const broken = await place.cli("policy", "test");
  assert.deepEqual([broken.code, /test.yaml:2: A case needs/.test(broken.stderr)], [2, true]);

  await cord.push(join(place.folder, "killcord.yaml"));
  assert.equal((await tryTool(cord, {}, "wipe")).rule, "support/default-deny");
});
