import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { root } from "../../scripts/root.js";
import { CLI, HANG_MS } from "./processes.js";
import { until } from "./until.js";
import { workplace } from "./workplace.js";

export const docsPage = (name) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), "utf8");

/** The page's code blocks in that language, of which there must be one at least. */
export function blocks(name, language) {
  const found = [...docsPage(name).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))];
  assert.ok(found.length > 0, `docs/${name} has no ${language} block`);
  return found.map(([, block]) => block);
}

/** The options of a test that follows a guide, whose commands need a POSIX shell. */
export const GUIDE = { skip: process.platform === "win32" };

/** What differs from one run to the next. */
const MASKS = [
  [/\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?|\b\d\d:\d\d:\d\d\b/g, "TIME"],
  [/\b(127\.0\.0\.1|localhost):\d+/g, "$1:PORT"],
  [/\bpid[ :]\d+/g, "pid PID"],
  [/\b\d+(?:\.\d+)? ?(?:ms|s|m)(?: \d+ ?s)?\b|\bjust now\b/g, "DURATION"],
  [/\b(?=[a-z]*\d)[0-9a-z]{8,}\b|\b[0-9a-f]{8,}\b/g, "ID"],
  [/tracked by (?:cgroup|subreaper|lineage)/g, "tracked by BACKEND"],
  [/[ \t]+/g, " "],
  [/^ | $/gm, ""],
];

/** The files and `console` blocks of a page, in order, each with the heading that it stands under. */
function stepsOf(page) {
  const steps = [];
  let heading = "";
  for (const [, title, before, language, text] of docsPage(page).matchAll(
    /^#+ (.*?)$|^([^\n]*)\n+```(\w+)\n(.*?)^```/gms,
  )) {
    if (title !== undefined) heading = title;
    else if (before.startsWith("<!-- not run")) continue;
    else if (language === "console") {
      for (const entry of text.split(/^\$ /m).slice(1)) {
        const [, command, shown] = /^((?:.*\\\n)*.*)\n([\s\S]*)/.exec(entry);
        steps.push({ heading, command, shown });
      }
    } else {
      const file = /`([\w./-]*\.\w+)`:$/.exec(before)?.[1];
      if (file) steps.push({ heading, file, text });
    }
  }
  return steps;
}

/**
 * A scratch project in which a test follows a page of the manual as its reader would.
 *
 * - A code block after a line that ends in "`NAME.EXT`:" is saved as that file.
 * - In a `console` block, each `$ ` line is run by `sh`, and its stdout and stderr must be the lines that follow.
 *   Ids, times and ports are masked, and `...` stands for any text. The project is shown as `/home/you/shop`.
 * - `export A=B` and `echo $?` work across commands. A command that ends in `&` runs on once it has printed its lines.
 * - Other blocks are not run, and neither is one after a `<!-- not run: WHY -->` line.
 *
 * `packages` are linked from this repository's node_modules. `masks` are more `[pattern, replacement]` pairs.
 * `edit` rewrites each command and file first, for example to use a free port.
 * With TEST_SHOW_GUIDE=1, the real output is printed and not compared, so that you can paste it into the page.
 */
export function openGuide(t, page, { packages = [], masks = [], edit = (text) => text } = {}) {
  const place = workplace(t);
  const { folder, env } = place;
  const save = (name, text) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  };
  for (const name of packages) symlinkSync(join(root, "node_modules", name), join(folder, "node_modules", name));
  save("node_modules/.bin/killcord", `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`);
  save("node_modules/.bin/npx", '#!/bin/sh\nexec "$@"\n');
  env.PATH = [join(folder, "node_modules/.bin"), dirname(process.execPath), env.PATH].join(delimiter);

  const shownAs = (output) => output.replaceAll(dirname(folder), "/home/you");
  const masked = (text) => [...masks, ...MASKS].reduce((rest, mask) => rest.replace(...mask), text).trim();
  function matches(output, shown) {
    const parts = masked(shown).split(/\s*\.\.\.\s*/);
    const pattern = parts.map((part) => part.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join(".*");
    return new RegExp(`^${pattern}$`, "s").test(masked(shownAs(output)));
  }

  let lastCode = 0;
  /** Starts a shell command. `output` fills as it runs, and `done` resolves with its exit code. */
  function start(command) {
    const child = spawn("sh", ["-c", `exec 2>&1; (exit ${lastCode}); ${command}`], {
      cwd: folder,
      env,
      stdio: ["ignore", "pipe", "inherit"],
      timeout: HANG_MS,
      killSignal: "SIGKILL",
    });
    const started = { child, output: "", done: new Promise((resolve) => child.on("close", resolve)) };
    child.stdout.setEncoding("utf8").on("data", (text) => {
      started.output += text;
    });
    t.after(() => child.kill("SIGKILL"));
    return started;
  }

  async function type(command, shown) {
    if (command.startsWith("export ")) {
      const shell = start(`${command}; exec node -p 'JSON.stringify(process.env)'`);
      await shell.done;
      Object.assign(env, JSON.parse(shell.output.trim().split("\n").at(-1)));
    } else if (command.endsWith("&")) {
      const shell = start(`exec ${command.slice(0, -1)}`);
      const ready = () => matches(shell.output, `${shown}...`);
      await until(`${command} prints its lines`, () => ready() || shell.child.exitCode !== null);
      assert.ok(ready(), `$ ${command}\n${shell.output}`);
    } else {
      const shell = start(command);
      lastCode = (await shell.done) ?? 1;
      const output = shownAs(shell.output);
      if (process.env.TEST_SHOW_GUIDE) console.log(`$ ${command}\n${output}`);
      else assert.ok(matches(output, shown), `docs/${page}: $ ${command}\nprinted:\n${output}\nnot:\n${shown}`);
    }
  }

  return {
    ...place,
    save,
    start,
    /** Follows the sections with these headings, or the whole page. */
    async follow(...headings) {
      const steps = stepsOf(page).filter(({ heading }) => headings.length === 0 || headings.includes(heading));
      assert.ok(steps.length > 0, `docs/${page} has nothing to follow under ${headings}`);
      for (const { file, text, command, shown } of steps) {
        if (file) save(file, edit(text));
        else await type(edit(command), shown);
      }
    },
  };
}
