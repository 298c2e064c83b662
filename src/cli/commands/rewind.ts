import { graphFileIn, loadGraph } from "../../doors/langgraph/load.js";
import { pythonGraph } from "../../doors/langgraph/python-graph.js";
import { rewindOn } from "../../doors/langgraph/rewind.js";
import { safeWhen } from "../../doors/langgraph/safe.js";
import { InputError } from "../../errors.js";
import type { Selector } from "../../ledger/entities.js";
import type { Ledger } from "../../ledger/ledger.js";
import { MAX_LISTED, resolveRun, targetWords } from "../../operations/target.js";
import { printable } from "../../text/printable.js";
import { defineCommand } from "../command.js";
import { AGENT_FLAG, JSON_FLAG, withLedger } from "../operator-options.js";
import { print, printJson, tell } from "../output.js";
import { table } from "../table.js";
import { timestamp } from "../views/format.js";

/** A thread that the ledger does not know is refused: its effects are in some other ledger, and would go unmarked. */
async function threadOf(
  ledger: Ledger,
  typed: string,
  agent: string | undefined,
): Promise<{ thread: string; agent: string }> {
  if (typed === "last" || typed.startsWith("run:")) return resolveRun(ledger, typed, { agent, door: "langgraph" });
  const thread = typed.replace(/^thread:/, "");
  const target = `thread:${thread}` as const;
  const runs = await ledger.runs({ target, agent, limit: MAX_LISTED });
  const [owner, ...others] = new Set(runs.filter((run) => run.door === "langgraph").map((run) => run.agent));
  if (owner === undefined) {
    throw new InputError(
      `${ledger.where} has no thread "${printable(thread)}" of a graph. Check KILLCORD_HOME, or see: killcord status`,
    );
  }
  if (others.length === 0) return { thread, agent: owner };
  throw new InputError(
    `Several agents have that thread. Say which with --agent: ${printable([owner, ...others].join(", "))}`,
  );
}

export default defineCommand({
  usage: "rewind THREAD --graph FILE[:EXPORT] [--to CHECKPOINT | --safe CEL]",
  about:
    "A copy of the checkpoint becomes the thread's newest, and none is deleted. Stops, budgets and effects stay as " +
    "they are.\nWith neither --to nor --safe, it goes to the newest earlier checkpoint that has no tool call waiting.",
  options: {
    graph: {
      type: "string",
      value: "FILE[:EXPORT]",
      about: "The JavaScript or Python file that has the compiled graph. killcord runs it",
    },
    to: { type: "string", value: "CHECKPOINT", about: "The id of the checkpoint to go back to" },
    safe: {
      type: "string",
      value: "CEL",
      about: 'Go to the newest checkpoint where this is true, such as "state.step < 3"',
    },
    ...AGENT_FLAG,
    ...JSON_FLAG,
  },
  arity: [1, 1],
  run: ({ values, positionals: [typed = ""] }) =>
    withLedger(async (ledger) => {
      if (values.graph === undefined)
        throw new InputError("rewind needs --graph FILE[:EXPORT], to reach the checkpoints.");
      const condition = values.safe === undefined ? undefined : safeWhen(values.safe);
      const { thread, agent } = await threadOf(ledger, typed, values.agent);
      const { path, name = "" } = graphFileIn(values.graph);
      const python = path.endsWith(".py") ? pythonGraph(path, name, thread) : undefined;
      const graph = python ?? (await loadGraph(values.graph));
      const rewound = await rewindOn(ledger, agent, graph, thread, { to: values.to, safe: condition?.holds })
        .catch((error) => {
          throw condition?.explain(error) ?? error;
        })
        .finally(() => python?.close());
      if (values.json) return printJson(rewound);
      const { to, next, effects } = rewound;
      print(
        printable(
          `Rewound thread:${thread} to checkpoint ${to}, in ${ledger.where}. Next to run: ${next.join(", ") || "nothing"}.`,
        ),
      );
      if (effects.length === 0) print("No effects happened after it.");
      else {
        print("These effects happened after it. A rewind does not undo them:");
        const rows = effects.map(({ id, at, tool, state }) => [id, timestamp(at), tool, state]);
        print(table(rows, ["ID", "BEGAN", "TOOL", "STATE"]));
      }
      const selector: Selector = { target: `thread:${thread}`, agent };
      const held = (await ledger.latches(selector)).find(({ target }) => !target.startsWith("run:"));
      const reset = held ? `The thread is still stopped. To lift the stop: killcord reset ${targetWords(held)}\n` : "";
      tell(`\n${reset}To go on, invoke the graph on this thread with null as its input.`);
    }),
});
