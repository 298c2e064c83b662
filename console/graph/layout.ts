// A worker, because a large graph takes long to lay out, and Stop all must answer meanwhile.
import { Graph, layout, type Point } from "@dagrejs/dagre";
import type { Drawing, Sketch } from "./drawing.js";

/** Dagre's time grows steeply with edges, and a router that names no targets has one to every node. */
const MOST_ROUTED = 120;
const MOST_DRAWN = 5000;

type Edge = Sketch["edges"][number];
type Placed = Drawing["boxes"][number];

/** The edges by which each node is first reached. */
function spanning({ boxes, edges }: Sketch): Edge[] {
  const leaving = new Map(boxes.map(({ id }) => [id, [] as Edge[]]));
  for (const edge of edges) leaving.get(edge.from)?.push(edge);
  const reached = new Set<string>();
  const tree: Edge[] = [];
  for (const { id } of boxes) {
    const queue = reached.has(id) ? [] : [id];
    reached.add(id);
    for (const from of queue) {
      for (const edge of leaving.get(from) ?? []) {
        if (reached.has(edge.to)) continue;
        reached.add(edge.to);
        queue.push(edge.to);
        tree.push(edge);
      }
    }
  }
  return tree;
}

/** The way of an edge that was not laid out. One that leads back goes round by the right. */
function direct(from: Placed, to: Placed): Point[] {
  if (to.y > from.y + from.height) {
    return [
      { x: from.x + from.width / 2, y: from.y + from.height },
      { x: to.x + to.width / 2, y: to.y },
    ];
  }
  const start = { x: from.x + from.width, y: from.y + from.height / 2 + 8 };
  const end = { x: to.x + to.width, y: to.y + to.height / 2 - 8 };
  const x = Math.max(start.x, end.x) + 24;
  return [start, { x, y: start.y }, { x, y: end.y }, end];
}

const xy = ({ x, y }: Point): string => `${x.toFixed(1)} ${y.toFixed(1)}`;

function pathsOf(points: readonly Point[]) {
  const [before, end] = points.slice(-2) as [Point, Point];
  const bends = points.slice(1, -1).map((point, index, inner) => {
    const next = inner[index + 1];
    return `Q${xy(point)} ${xy(next ? { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 } : end)}`;
  });
  const angle = Math.atan2(end.y - before.y, end.x - before.x);
  const barb = (turn: number) => xy({ x: end.x - 8 * Math.cos(angle + turn), y: end.y - 8 * Math.sin(angle + turn) });
  return {
    line: `M${xy(points[0] as Point)}${bends.join("") || `L${xy(end)}`}`,
    head: `M${xy(end)}L${barb(0.42)}L${barb(-0.42)}z`,
  };
}

function drawingOf(sketch: Sketch): Drawing {
  const whole = sketch.edges.length <= MOST_ROUTED;
  const routed = new Set(whole ? sketch.edges.filter(({ from, to }) => from !== to) : spanning(sketch));
  // Dagre keeps nodes in plain objects, where a name such as "constructor" is taken.
  const keys = new Map(sketch.boxes.map(({ id }, index) => [id, `n${index}`]));
  const key = (id: string) => keys.get(id) as string;
  const graph = new Graph().setGraph({
    nodesep: 32,
    ranksep: 44,
    edgesep: 24,
    ranker: whole ? "network-simplex" : "tight-tree",
  });
  for (const { id, width, height } of sketch.boxes) graph.setNode(key(id), { width, height });
  for (const { from, to } of routed) graph.setEdge(key(from), key(to), {});
  // A tree in the order of its walk has no crossings to undo.
  layout(graph, { disableOptimalOrderHeuristic: !whole });

  const placed = new Map(
    sketch.boxes.map((box) => {
      const { x, y } = graph.node(key(box.id));
      return [box.id, { ...box, x: x - box.width / 2, y: y - box.height / 2 }];
    }),
  );
  const drawn = [...new Set([...routed, ...sketch.edges])].slice(0, MOST_DRAWN);
  return {
    boxes: [...placed.values()],
    edges: drawn.map((edge) => {
      const points = routed.has(edge) && graph.edge(key(edge.from), key(edge.to)).points;
      const way = points || direct(placed.get(edge.from) as Placed, placed.get(edge.to) as Placed);
      return { ...pathsOf(way), conditional: edge.conditional === true };
    }),
  };
}

addEventListener("message", ({ data }: MessageEvent<Sketch>) => postMessage(drawingOf(data)));
