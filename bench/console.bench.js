// How long the console takes to open a large run and a large graph, how it scrolls, and how soon it misses a hung server.
import { spawn } from "node:child_process";
import { once, setMaxListeners } from "node:events";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { guard } from "../dist/doors/langgraph/index.js";
import { Killcord } from "../dist/index.js";
import { chromiumPath, launchChromium } from "../test/support/browser.js";
import { CLI } from "../test/support/processes.js";

const STEPS = 10_000;
const NODES = 500;
const OPENINGS = 3;
const FRAMES = 120;
const POLICY = { version: 1, rules: [{ allow: "*" }], loops: "off", prices: { model: { input: 3, output: 15 } } };

const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share)];
const ms = (value) => `${Math.round(value)} ms`;

async function runOf(steps) {
  const cord = await Killcord.open({ policy: { ...POLICY, agent: "long" } });
  const usage = { inputTokens: 900, outputTokens: 80 };
  const id = await cord.run(async (run) => {
    for (let step = 0; step < steps; step += 2) {
      await run.model("model", usage, (call) => call.used(usage));
      await run.tool(`tool_${step % 7}`, { step }, () => step);
    }
    return run.id;
  });
  await cord.close();
  return id;
}

/** Twenty lanes, with routers that may cross to the next lane or go back to the top. It is run once. */
async function graphOf(agent, nodes) {
  const lanes = Math.min(20, nodes);
  const graph = new StateGraph(MessagesAnnotation);
  for (let n = 0; n < nodes; n++) graph.addNode(`node_${n}`, () => ({}));
  for (let n = 0; n < nodes; n++) {
    const next = n + lanes < nodes ? `node_${n + lanes}` : END;
    const other = n % 25 === 24 ? "node_0" : n % 3 === 0 && n + lanes + 1 < nodes && `node_${n + lanes + 1}`;
    if (n < lanes) graph.addEdge(START, `node_${n}`);
    if (other) graph.addConditionalEdges(`node_${n}`, () => next, [next, other]);
    else graph.addEdge(`node_${n}`, next);
  }
  const cord = await Killcord.open({ policy: { ...POLICY, agent } });
  await guard(graph.compile(), { cord }).invoke({ messages: [] }, { recursionLimit: nodes + 10 });
  await cord.close();
}

/** The median time from the start of navigation until `selector` has been painted. Nothing is cached. */
async function opening(page, url, selector) {
  const times = [];
  for (let round = 0; round < OPENINGS; round++) {
    await page.goto(url, { waitUntil: "commit" });
    times.push(
      await page.evaluate(async (selector) => {
        while (!document.querySelector(selector)) {
          if (performance.now() > 30_000) throw new Error(`${selector} was not drawn within 30 s`);
          await new Promise(requestAnimationFrame);
        }
        await new Promise(requestAnimationFrame);
        return performance.now();
      }, selector),
    );
  }
  return quantile(times, 0.5);
}

/** The time between frames while it scrolls by a wheel's notch in each. */
function scrolling(page, selector) {
  return page.evaluate(
    async ([selector, frames]) => {
      const element = document.querySelector(selector);
      const gaps = [];
      for (let last = await new Promise(requestAnimationFrame); gaps.length < frames; ) {
        const deltaY = gaps.length < frames / 2 ? 100 : -100;
        element.dispatchEvent(new WheelEvent("wheel", { deltaY, bubbles: true, cancelable: true, view: window }));
        element.scrollBy(0, deltaY);
        const now = await new Promise(requestAnimationFrame);
        gaps.push(now - last);
        last = now;
      }
      return gaps;
    },
    [selector, FRAMES],
  );
}

export default async function bench() {
  if (!chromiumPath) return [{ what: "console", figure: "skipped: Chromium is not on the PATH" }];
  // LangGraph listens to one signal once for each node that runs in parallel.
  setMaxListeners(0);
  const [short, long] = [await runOf(10), await runOf(STEPS)];
  await graphOf("small", 5);
  // Its start and its end are nodes too.
  await graphOf("large", NODES - 2);

  const options = { stdio: ["ignore", "pipe", "inherit"], timeout: 180_000, killSignal: "SIGKILL" };
  const server = spawn(process.execPath, [CLI, "serve", "--json", "--port", "0"], options);
  const browser = await launchChromium();
  try {
    const { link, url } = JSON.parse((await once(server.stdout, "data"))[0]);
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
    const devtools = await page.context().newCDPSession(page);
    await devtools.send("Network.enable");
    await devtools.send("Network.setCacheDisabled", { cacheDisabled: true });
    await page.goto(link);
    await page.getByRole("button", { name: "Stop all" }).waitFor();

    const rows = [];
    for (const [what, beside, paths, drawn, scrolled] of [
      ["a run of 10,000 steps", "10 steps", [`/runs/${short}`, `/runs/${long}`], "button.line", ".lines"],
      ["a graph of 500 nodes", "5 nodes", ["/graph?agent=small", "/graph?agent=large"], ".node", ".react-flow__pane"],
    ]) {
      const measured = [];
      for (const path of paths) {
        const open = await opening(page, url + path, drawn);
        measured.push({ open, frame: quantile(await scrolling(page, scrolled), 0.95) });
      }
      const [small, { open, frame }] = measured;
      rows.push(
        {
          what: `console: open ${what}`,
          figure: ms(open),
          peer: `${beside}: ${ms(small.open)}`,
          aim: "< 2 s",
          met: open < 2000,
        },
        {
          what: "console: scroll it, p95 frame, no GPU",
          figure: ms(frame),
          peer: `${beside}: ${ms(small.frame)}`,
          aim: "≤ 34 ms",
          met: frame <= 34,
        },
      );
    }

    // A stopped process keeps its connections open, so only its silence tells.
    server.kill("SIGSTOP");
    const began = performance.now();
    await page.waitForFunction(() => document.querySelector(".lost"));
    const missed = performance.now() - began;
    return [
      ...rows,
      { what: "console: say that a hung server is gone", figure: ms(missed), aim: "< 5 s", met: missed < 5000 },
    ];
  } finally {
    server.kill("SIGKILL");
    await browser.close();
  }
}
