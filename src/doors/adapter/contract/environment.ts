import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { removeScratch } from "../../../host/scratch.js";

const KEPT = /^(PATH|PATHEXT|SYSTEMROOT|COMSPEC|TEMP|TMP|TMPDIR|LANG|CI|TEST_[A-Z_]+)$/i;

/** An environment with no API key, base URL or killcord setting of the user's, and `home` as its home. */
export function scrubbedEnv(home: string, extra: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => KEPT.test(name));
  return {
    ...Object.fromEntries(kept),
    HOME: home,
    USERPROFILE: home,
    KILLCORD_HOME: join(home, "killcord"),
    KILLCORD_OFFLINE: "1",
    NO_COLOR: "1",
    ...extra,
  };
}

/** A new empty folder that is removed when the test `t` ends. */
export function scratch(t: Pick<TestContext, "after">): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "killcord-")));
  t.after(() => removeScratch(folder));
  return folder;
}
