import assert from "node:assert/strict";
import { chmodSync, existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join, sep } from "node:path";
import { test } from "node:test";
import { PAGES, pageFile, pageText } from "../../scripts/reference/pages.js";
import { root } from "../../scripts/root.js";
import { CLI, startNode } from "../support/processes.js";
import { until } from "../support/until.js";
import { workplace } from "../support/workplace.js";

const read = (page) => readFileSync(join(root, page), "utf8");
const section = (title) => read("README.md").split(`\n## ${title}\n`)[1].split("\n## ")[0];
const blocksIn = (text) => [...text.matchAll(/^```\w+\n(.*?)^```/gms)].map(([, block]) => block);

/** The words that each line gives to killcord. */
function commandsIn(block) {
  return block
    .trim()
    .split("\n")
    .map((line) =>
      line
        .replace(/ +#.*/, "")
        .split(" ")
        .slice(line.startsWith("npx") ? 2 : 1),
    )
    .map((words) => words.map((word) => word.replaceAll("'", "")));
}

/** A project in which `claude` is a script. */
function withClaude(t, script) {
  const place = workplace(t);
  place.write("node_modules/claude", `#!/bin/sh\n${script}\n`);
  chmodSync(join(place.folder, "node_modules/claude"), 0o755);
  place.env.PATH = `${join(place.folder, "node_modules")}${delimiter}${place.env.PATH}`;
  return place;
}

const start = (t, { env, folder }, words) => startNode(t, [CLI, ...words], { env, cwd: folder, input: "" });
const posix = { skip: process.platform === "win32" };

test("the README's audit shows lines of the guide's, which another test runs", () => {
  const [shown] = blocksIn(section("Try it on your own agent"));
  for (const part of shown.split("...\n")) assert.ok(read("docs/guides/audit.md").includes(part), part);
});

test("the README's LangGraph app is stopped from another terminal", async (t) => {
  const [line, policy, commands] = blocksIn(section("Guard an app"));
  const place = workplace(t);
  symlinkSync(join(root, "node_modules/@langchain"), join(place.folder, "node_modules/@langchain"), "junction");
  place.write("killcord.yaml", policy);
  const app = place.script(
    "app.mjs",
    `import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
    const work = () => new Promise((resolve) => { console.log("working"); setTimeout(resolve, 100_000); });
    const graph = new StateGraph(MessagesAnnotation).addNode("work", work).addEdge(START, "work").compile();
    ${line}
    console.log(await agent.invoke({ messages: [] }).catch((error) => error.name));
    process.exit();`,
  );
  await until("the agent works", () => app.output.stdout || assert.equal(app.output.stderr, ""));
  const [stop, reset] = commandsIn(commands);
  await place.ok(...stop);
  assert.equal((await app.done).stdout, "working\nHalted\n");
  assert.match(await place.ok(...reset), /, and lifted:/);
});

test("the README's coding agent is killed, and its edit is undone", posix, async (t) => {
  const [[init, run], [kill, report, rollback]] = blocksIn(section("Guard a coding agent")).map(commandsIn);
  const place = withClaude(t, "echo broken > app.js; echo working; sleep 100");
  place.write("app.js", "mine");
  await place.ok(...init);
  const running = start(t, place, run);
  await until("the agent works", () => running.output.stdout);
  await place.ok(...kill);
  assert.equal((await running.done).code, 3);
  assert.match(await place.ok(...report), /app\.js/);
  await place.ok(...rollback);
  assert.equal(readFileSync(join(place.folder, "app.js"), "utf8"), "mine");
});

test("the README's fleet serves the console, and takes the agent's key", async (t) => {
  const [serve, keys] = commandsIn(blocksIn(section("Run a fleet"))[0]);
  const place = workplace(t);
  const { output } = start(t, place, [...serve, "--port", "0"]);
  const [url] = await until("the link is printed", () => /http:\S+?(?=\/?#link=)/.exec(output.stdout + output.stderr));
  assert.match(await (await fetch(url)).text(), /<title>killcord/);
  Object.assign(place.env, { KILLCORD_URL: url, KILLCORD_KEY: (await place.ok(...keys)).trim() });
  assert.match(await place.ok("stop", "agent:support"), new RegExp(url));
});

test("the ledger page's prune commands work as written", async (t) => {
  const place = workplace(t);
  const commands = blocksIn(read("docs/reference/ledger.md"))
    .flatMap(commandsIn)
    .filter(([command]) => command === "prune");
  assert.ok(commands.length > 0);
  for (const words of commands) await place.ok(...words);
});

test("every link in the manual leads somewhere, and the README lists every page", () => {
  const pages = readdirSync(join(root, "docs"), { recursive: true })
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name.replaceAll(sep, "/")}`);
  const anchorsIn = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.filter((page) => !read("README.md").includes(`(${page})`));
  for (const page of ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "python/README.md", ...pages]) {
    const prose = read(page).replace(/^```.*?^```/gms, "");
    for (const [, path, anchor] of prose.matchAll(/\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(join(root, target)) || (anchor && !anchorsIn(target).includes(anchor))) {
        broken.push(`${page}: ${path}#${anchor ?? ""}`);
      }
    }
  }
  assert.deepEqual(broken, []);
});

test("the generated pages of the reference are up to date", async () => {
  for (const name of Object.keys(PAGES)) {
    const written = readFileSync(pageFile(name), "utf8").replaceAll("\r\n", "\n");
    assert.ok(written === (await pageText(name)), `docs/reference/${name}.md is out of date. Run "npm run reference".`);
  }
});
