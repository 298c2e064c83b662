import "@xyflow/react/dist/base.css";
import {
  type Node,
  type NodeProps,
  Panel,
  ReactFlow,
  useReactFlow,
  type Viewport,
  ViewportPortal,
} from "@xyflow/react";
import { createContext, memo, useContext, useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import type { Binding } from "../../src/ledger/published.js";
import type { NodeCounts, TopologyView } from "../../src/ledger/traces.js";
import { coversNode } from "../../src/policy/published/coverage.js";
import { ErrorNote } from "../parts/error-note.js";
import { count, whole } from "../parts/format.js";
import { Icon } from "../parts/icon.js";
import { Name } from "../parts/value.js";
import { type GraphLayout, isTerminal, type LayoutInput } from "./drawing.js";

const NODE = { width: 232, height: 80 };
const TERMINAL = { width: 64, height: 26 };
/** Below this a name cannot be read, so a large graph opens on its running node, or else on its start. */
const READABLE = 0.6;
const POLICIES_NAMED = 2;

interface Props {
  readonly view: TopologyView;
  readonly bindings: readonly Binding[] | undefined;
  /** The node whose subgraph is shown. */
  readonly inside: string | undefined;
  /** A node's path. */
  readonly chosen: string | undefined;
  choose(node: string | undefined): void;
}

type GraphNode = Node<{ name: string; inner: number }>;
type CanvasState = Pick<Props, "bindings" | "chosen" | "choose"> & { counts: ReadonlyMap<string, NodeCounts> };

/** What changes comes by context, so that React Flow is given its nodes once. */
const CanvasContext = createContext<CanvasState | null>(null);

function NodeCard({ id, data: { name, inner } }: NodeProps<GraphNode>) {
  const { counts, bindings = [], chosen, choose } = useContext(CanvasContext) as CanvasState;
  if (isTerminal({ name })) return <div className="terminal">{name.replaceAll("_", "")}</div>;
  const { visits = 0, refusals = 0, running = [] } = counts.get(id) ?? {};
  const inFront = bindings.filter((binding) => coversNode(binding, { node: name, path: id }));
  const named = inFront.length > POLICIES_NAMED ? inFront.slice(-POLICIES_NAMED) : inFront;
  return (
    <button
      type="button"
      className="node"
      data-running={running.length > 0}
      aria-pressed={id === chosen}
      onClick={() => choose(id)}
    >
      <span className="row between">
        <Name of={name} />
        {running.length > 0 && (
          <span className="badge live">
            <Icon name="live" />
            {running.length > 1 && running.length} running
          </span>
        )}
      </span>
      <span className="muted clip">
        {count(visits, "visit")}
        {refusals > 0 && <strong className="refusals"> · {whole(refusals)} refused</strong>}
        {inner > 0 && ` · ${inner} inside`}
      </span>
      <span className="chips">
        {inFront.length > named.length && <span className="chip fixed">+{inFront.length - named.length}</span>}
        {named.map(({ policy, from, node, byPath }) => (
          <span key={`${from} ${node} ${byPath} ${policy}`} className="chip" data-own={from === "node"}>
            {from === "mandatory" && <Icon name="lock" />}
            {policy}
          </span>
        ))}
        {inFront.length === 0 && <span className="muted">no published policy</span>}
      </span>
    </button>
  );
}

const NODE_TYPES = { stop: NodeCard };

const Edges = memo(({ edges }: Pick<GraphLayout, "edges">) => (
  <svg className="edges" aria-hidden="true">
    {edges.map(({ line, head, look }, index) => (
      // biome-ignore lint/suspicious/noArrayIndexKey: a drawing never changes
      <g key={index}>
        <path d={line} className={look} />
        <path d={head} className="head" />
      </g>
    ))}
  </svg>
));

function Zoom({ focus, home }: { focus: GraphLayout["boxes"][number] | undefined; home(): Viewport }) {
  const flow = useReactFlow();
  const goHome = useEffectEvent(() => flow.setViewport(home()));
  useEffect(() => {
    let width = innerWidth;
    // A phone's height changes whenever its address bar slides away.
    const resized = () => {
      if (innerWidth !== width) void goHome();
      width = innerWidth;
    };
    addEventListener("resize", resized);
    return () => removeEventListener("resize", resized);
  }, []);

  const focused = useRef(focus);
  useEffect(() => {
    if (focus === focused.current) return;
    focused.current = focus;
    // A node that was chosen from the list may be anywhere.
    if (!focus || document.activeElement?.closest(".node")) return;
    void flow.setCenter(focus.x + focus.width / 2, focus.y + focus.height / 2, {
      zoom: Math.max(flow.getZoom(), READABLE),
    });
  }, [flow, focus]);
  return (
    <Panel position="bottom-left" className="row">
      <button type="button" aria-label="Zoom in" onClick={() => flow.zoomIn()}>
        +
      </button>
      <button type="button" aria-label="Zoom out" onClick={() => flow.zoomOut()}>
        −
      </button>
      <button type="button" onClick={() => flow.fitView({ maxZoom: 1 })}>
        Fit
      </button>
    </Panel>
  );
}

function viewportFor({ boxes }: GraphLayout, frame: HTMLElement, focus: GraphLayout["boxes"][number] | undefined) {
  const width = Math.max(1, ...boxes.map((box) => box.x + box.width));
  const height = Math.max(1, ...boxes.map((box) => box.y + box.height));
  const { clientWidth, clientHeight } = frame;
  const zoom = Math.min(1.1, (clientWidth - 32) / width, (clientHeight - 32) / height);
  if (zoom >= READABLE || !focus)
    return { zoom, x: (clientWidth - width * zoom) / 2, y: (clientHeight - height * zoom) / 2 };
  const x = clientWidth / 2 - (focus.x + focus.width / 2) * READABLE;
  return { zoom: READABLE, x, y: Math.min(24, clientHeight / 2 - focus.y * READABLE) };
}

export default function Canvas({ view, bindings, inside, chosen, choose }: Props) {
  const frame = useRef<HTMLDivElement>(null);
  // The canvas is keyed by the graph's digest, so its nodes and edges never change.
  const [graph] = useState(view);
  const [drawing, setDrawing] = useState<GraphLayout | Error>();

  useEffect(() => {
    const level = graph.nodes.filter(({ parent }) => parent === inside);
    const ids = new Set(level.map(({ id }) => id));
    const sketch: LayoutInput = {
      boxes: level.map((node) => ({ id: node.id, ...(isTerminal(node) ? TERMINAL : NODE) })),
      edges: graph.edges.filter(({ from, to }) => ids.has(from) && ids.has(to)),
    };
    const worker = new Worker(new URL("./layout.ts", import.meta.url), { type: "module" });
    worker.onmessage = ({ data }) => setDrawing(data);
    worker.onerror = () =>
      setDrawing(new Error("The graph could not be drawn. You can still choose its nodes from the list."));
    worker.postMessage(sketch);
    return () => worker.terminate();
  }, [graph, inside]);

  const drawn = drawing instanceof Error ? undefined : drawing;
  const nodes = useMemo(() => {
    const names = new Map(graph.nodes.map(({ id, name }) => [id, name]));
    const inner = new Map<string | undefined, number>();
    for (const node of graph.nodes) if (!isTerminal(node)) inner.set(node.parent, (inner.get(node.parent) ?? 0) + 1);
    return drawn?.boxes.map(({ id, x, y, width, height }): GraphNode => {
      const data = { name: names.get(id) ?? id, inner: inner.get(id) ?? 0 };
      return { id, type: "stop", position: { x, y }, width, height, measured: { width, height }, handles: [], data };
    });
  }, [graph, drawn]);
  const counts = useMemo(() => new Map(view.counts.map((each) => [each.id, each])), [view.counts]);
  const focus = drawn?.boxes.find(({ id }) => id === chosen);
  const home = (drawn: GraphLayout) =>
    viewportFor(
      drawn,
      frame.current as HTMLElement,
      focus ?? drawn.boxes.find(({ id }) => counts.get(id)?.running.length) ?? drawn.boxes[0],
    );

  return (
    <div className="canvas" ref={frame}>
      {drawing instanceof Error && <ErrorNote error={drawing} />}
      {!drawing && <p className="loading">Drawing the graph…</p>}
      {drawn && (
        <CanvasContext value={{ counts, bindings, chosen, choose }}>
          <ReactFlow
            nodes={nodes}
            nodeTypes={NODE_TYPES}
            defaultViewport={home(drawn)}
            minZoom={0.03}
            maxZoom={1.5}
            panOnScroll
            onlyRenderVisibleElements
            {...{ nodesDraggable: false, nodesConnectable: false, nodesFocusable: false, elementsSelectable: false }}
            {...{ deleteKeyCode: null, panActivationKeyCode: null, selectionKeyCode: null }}
            onPaneClick={() => choose(undefined)}
          >
            <ViewportPortal>
              <Edges edges={drawn.edges} />
            </ViewportPortal>
            <Zoom focus={focus} home={() => home(drawn)} />
          </ReactFlow>
        </CanvasContext>
      )}
    </div>
  );
}
