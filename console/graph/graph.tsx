import { Link } from "wouter";
import type { TopologyView } from "../../src/ledger/traces.js";
import { ANY_DEPTH } from "../../src/policy/published/node-path.js";
import { useAgents } from "../api/agents.js";
import { at, failedWith } from "../api/client.js";
import { useGet, useLedger } from "../api/queries.js";
import { DefinitionList } from "../parts/definition-list.js";
import { Empty, FirstAgent } from "../parts/empty.js";
import { lazyComponent } from "../parts/error-boundary.js";
import { Loaded } from "../parts/error-note.js";
import { Choice, type Option } from "../parts/field.js";
import { count, whole } from "../parts/format.js";
import { toRun, useRoute } from "../shell/route.js";
import { AssignmentEditor } from "./assignment-editor.js";
import { isTerminal } from "./drawing.js";

const Canvas = lazyComponent(() => import("./canvas.js"));

const MAX_RUNS_NAMED = 5;

const labelOf = (node: string): string =>
  node.startsWith(ANY_DEPTH) ? `Every node named ${node.slice(ANY_DEPTH.length)}` : `Node ${node}`;

function NodeFacts({ view, node }: { view: TopologyView; node: string }) {
  const { changed } = useRoute();
  const counts = view.counts.find(({ id }) => id === node);
  const nests = view.nodes.some(({ parent }) => parent === node);
  return (
    <DefinitionList
      of={{
        Visits: counts && whole(counts.visits),
        Refusals: counts && whole(counts.refusals),
        Subgraph: nests && <Link href={changed({ in: node, node: undefined })}>Open it</Link>,
        "Running now": !!counts?.running.length && (
          <span className="row">
            {counts.running.slice(0, MAX_RUNS_NAMED).map((id) => (
              <Link key={id} href={toRun(id)}>
                {id}
              </Link>
            ))}
          </span>
        ),
      }}
    />
  );
}

function AgentGraph({ agent, names }: { agent: string; names: readonly string[] }) {
  const { query, changed, set } = useRoute();
  const { node, run } = query;
  const topology = useGet<TopologyView | null>(at`agents/${agent}/topology`, { run }, { every: 1000 });
  const bindings = useLedger("bindings", { agent }, { every: 10_000 }).data;
  const assignments = useLedger("assignments", { agent }, { every: 10_000 }).data ?? [];
  const view = topology.data;
  const everyone = query.for === "all";
  const nodes = view?.nodes.filter((each) => !isTerminal(each)).map(({ id }) => id) ?? [];
  // An assignment may be for `*:NAME`, or for a node that is not drawn.
  const assigned = assignments.filter((each) => each.policies.length + each.without.length > 0);
  const paths = new Set([...nodes, ...[...assigned, { node }].flatMap((each) => each.node ?? [])]);
  const chosen = view?.nodes.find(({ id }) => id === node);
  const outer = view?.nodes.find(({ id }) => id === (chosen ? chosen.parent : query.in));
  const points: Option[] = [
    ["all", "All agents"],
    ["agent", `All of ${agent}`],
    ...[...paths].sort().map((path): Option => [`node:${path}`, labelOf(path)]),
  ];
  // A 404 is asked again and again, and between two answers there is no error to show.
  const none = !view && (failedWith(topology.error, 404) || (topology.isPending && topology.errorUpdateCount > 0));
  return (
    <div className="beside graph">
      <div className="stage">
        <div className="filters">
          <Choice
            label="Agent"
            value={agent}
            of={names}
            set={(agent) => set({ agent, node: undefined, run: undefined, in: undefined })}
          />
          {outer && <Link href={changed({ in: outer.parent, node: undefined })}>Leave {outer.name}</Link>}
          {view && (
            <span className="muted">
              {count(nodes.length, "node")}
              {view.truncated && ", and more that were not kept"} · counts from{" "}
              {run ? <Link href={toRun(run)}>one run</Link> : count(view.counted.runs, "recent run")}
              {!view.counted.whole && ", in part"}
            </span>
          )}
        </div>
        {none ? (
          <Empty title={`${agent} has not sent a graph`}>
            <p>
              A guarded LangGraph agent sends its graph when it runs. You can still assign policies to the whole agent.
            </p>
          </Empty>
        ) : (
          <Loaded query={topology}>
            {(view) =>
              view && (
                <Canvas
                  key={`${view.digest} ${outer?.id}`}
                  {...{ view, bindings }}
                  inside={outer?.id}
                  chosen={everyone ? undefined : node}
                  choose={(node) => set({ agent, node, in: outer?.id, for: undefined })}
                />
              )
            }
          </Loaded>
        )}
      </div>
      <aside className="panel" aria-label="Assigned policies">
        <div className="stack tight">
          <h2>Policies assigned to</h2>
          <Choice
            label="Where policies are assigned"
            value={everyone ? "all" : node === undefined ? "agent" : `node:${node}`}
            of={points}
            set={(point) =>
              set({
                agent,
                in: outer?.id,
                for: point === "all" ? point : undefined,
                node: /^node:(.*)/s.exec(point)?.[1],
              })
            }
          />
        </div>
        {view && node !== undefined && !everyone && <NodeFacts view={view} node={node} />}
        <AssignmentEditor key={`${everyone} ${node}`} point={everyone ? {} : { agent, node }} />
      </aside>
    </div>
  );
}

export function GraphPage() {
  const { query } = useRoute();
  return (
    <Loaded query={useAgents(30_000)}>
      {(agents) => {
        const agent = query.agent ?? (agents.find(({ last }) => last?.topology) ?? agents[0])?.id;
        if (agent === undefined) return <FirstAgent title="No agent has a graph yet" />;
        return <AgentGraph key={agent} agent={agent} names={agents.map(({ id }) => id)} />;
      }}
    </Loaded>
  );
}
