// One server, one browser and one agent, for all of the console's tests.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { launchChromium } from "../support/browser.js";
import { scratch } from "../support/environment.js";
import { HANG_MS, startNode } from "../support/processes.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { deployedServer } from "./deployment.js";

/** Whether the stage has two servers on Postgres, behind a TLS proxy. deployed.slow.js sets it. */
export const deployed = process.env.TEST_DEPLOYED === "1";

export const DESK = { width: 1440, height: 900 };
export const PHONE = { width: 390, height: 844 };
export const MARKUP = `<img src=x onerror="document.title='run'"><b id=planted>`;

const linesOf = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

export async function startAgent(t, server) {
  const file = join(scratch(t), "effects");
  writeFileSync(file, "");
  const program = fileURLToPath(new URL("agent.js", import.meta.url));
  const tools = ["tick", "refund", "deploy", "search", "ping", MARKUP];
  const env = await server.envOf("agent:support");
  const { child, output } = startNode(t, [program, file, ...tools], { env });
  let jobs = 0;
  return {
    /** The arguments of each call of a tool whose body really ran. */
    ran: (tool) => linesOf(readFileSync(file, "utf8")).flatMap(([name, args]) => (name === tool ? [args] : [])),
    /** Starts a job. `ended()` resolves with `{ results }` or `{ error }`. */
    start(job) {
      const id = ++jobs;
      child.stdin.write(`${JSON.stringify({ id, ...job })}\n`);
      const ending = () => {
        if (child.exitCode !== null) throw new Error(`The agent has exited:\n${output.stderr}`);
        return linesOf(output.stdout).find((line) => line.id === id);
      };
      // The first job waits for LangGraph to load, which is slow on a busy machine.
      return () => until(`job ${id} ends`, ending, HANG_MS);
    },
    do(job) {
      return this.start(job)();
    },
  };
}

/** `options` are those of `testServer`. */
export async function setStage(t, options) {
  const [browser, server] = await Promise.all([launchChromium(), (deployed ? deployedServer : testServer)(t, options)]);
  t.after(() => browser.close());
  /** Uncaught errors, breaches of the content security policy, and requests to anywhere else. */
  const faults = [];

  async function newPage(options) {
    const page = await browser.newPage({ viewport: DESK, baseURL: server.url, ignoreHTTPSErrors: true, ...options });
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(`${server.url}/`) || faults.push(request.url()));
    return page;
  }
  async function signedIn(who, path, options) {
    const page = await newPage(options);
    await page.goto(path);
    await page.getByLabel("Your token").fill(await server.keyOf(who));
    await page.keyboard.press("Enter");
    await button(page, "Stop all").waitFor();
    return page;
  }
  return { server, faults, newPage, signedIn };
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const link = (page, name) => page.getByRole("link", { name, exact: true });
export const shows = (page, text, options) => page.getByText(text).first().waitFor(options);

/** As a click on a link does, which costs far less than loading the page again. */
export const visit = (page, path) => page.evaluate((path) => history.pushState(null, "", path), path);

/** The server acts on the page's next request to `path`, and its answer never arrives. */
export function loseAnswer(page, path) {
  async function lose(route) {
    await route.fetch({ headers: await route.request().allHeaders() });
    await route.abort();
  }
  return page.route(`**/api/v1/${path}`, lose, { times: 1 });
}

const AXE = readFileSync(fileURLToPath(import.meta.resolve("axe-core/axe.min.js")), "utf8");

/** A page fades out on purpose when its server is silent for a few seconds, as it can be on a busy machine. */
function keepFromFading() {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync('[data-lost="true"] :is(.frame > *, .count) { opacity: 1 !important; filter: none !important }');
  document.adoptedStyleSheets.push(sheet);
}

/** What axe finds serious or critical: by every rule in light on a desk, and by those of looks in dark on a phone. */
export async function faultsByAxe(page) {
  if (!(await page.evaluate(() => "axe" in window))) {
    await page.evaluate(AXE);
    await page.evaluate(keepFromFading);
  }
  const found = [];
  for (const [colorScheme, viewport, runOnly] of [
    ["dark", PHONE, ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]],
    ["light", DESK],
  ]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    const violations = await page.evaluate(async (runOnly) => {
      // A chart takes its new width in the next frame.
      const resized = new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
      const { violations } = await axe.run({ runOnly, resultTypes: ["violations"], preload: false });
      await resized;
      const tooWide = [...document.querySelectorAll("html, main, .top > nav, .banner, .detail, .page, .panel")]
        .filter(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth + 1)
        .map(({ localName, className }) => `${localName}.${className} scrolls sideways`);
      return violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 200)}`))
        .concat(tooWide);
    }, runOnly);
    found.push(...violations.map((violation) => `${page.url()} in ${colorScheme}: ${violation}`));
  }
  return found;
}
