import "uplot/dist/uPlot.min.css";
import { useEffect, useEffectEvent, useRef, useState, useSyncExternalStore } from "react";
import uPlot from "uplot";

export interface ChartProps {
  /** What it shows, for those who cannot see it. */
  readonly label: string;
  readonly times: readonly number[];
  readonly values: readonly number[];
  /** Parts of each value, which are stacked in the colours `--part-1` and so on. The rest of a bar is grey. */
  readonly parts?: readonly (readonly number[])[];
  /** Bars for amounts in each span of time, or steps for a running total. */
  readonly shape: "bars" | "steps";
  readonly tone: "accent" | "warn";
  readonly limit?: number;
  format(value: number): string;
}

const HEIGHT = 132;
const DAY = 86_400_000;
const WHOLE_STEPS = Array.from({ length: 16 }, (_, power) => [1, 2, 5].map((digit) => digit * 10 ** power)).flat();
const dark = matchMedia("(prefers-color-scheme: dark)");

function onThemeChange(listener: () => void): () => void {
  dark.addEventListener("change", listener);
  return () => dark.removeEventListener("change", listener);
}

function tick(at: number, step: number): string {
  if (step >= DAY) return new Date(at).toLocaleDateString(undefined, { month: "short", day: "numeric" });
  const fraction = step < 1000 ? `.${String(Math.round(at) % 1000).padStart(3, "0")}` : "";
  return new Date(at).toTimeString().slice(0, step < 60_000 ? 8 : 5) + fraction;
}

/** The top of each part, highest first, so that the lower ones are drawn over it. */
function stacked(parts: ChartProps["parts"] = []): number[][] {
  const tops: number[][] = [];
  for (const part of parts) tops.unshift(part.map((value, index) => value + (tops[0]?.[index] ?? 0)));
  return tops;
}

export default function Chart({ label, times, values, parts, shape, tone, limit, format }: ChartProps) {
  const box = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<uPlot>();
  const [pointed, setPointed] = useState<number | null>();
  const isDark = useSyncExternalStore(onThemeChange, () => dark.matches);
  const formatted = useEffectEvent(format);
  const layers = parts?.length ?? 0;

  // biome-ignore lint/correctness/useExhaustiveDependencies: a canvas does not follow the theme by itself
  useEffect(() => {
    const element = box.current as HTMLDivElement;
    const style = getComputedStyle(element);
    const colour = (name: string) => style.getPropertyValue(`--${name}`);
    const axis = { stroke: colour("muted"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
    const bars = shape === "bars";
    const barsIn = (name: string) => ({
      ...{ fill: colour(name), width: 0, points: { show: false } },
      paths: uPlot.paths.bars?.({ size: [0.72, 24] }),
    });
    const steps = {
      ...{ stroke: colour(`${tone}-fill`), fill: colour(`${tone}-soft`), width: 2, points: { show: false } },
      paths: uPlot.paths.stepped?.({ align: 1 }),
    };
    const made = new uPlot(
      {
        width: element.clientWidth,
        height: HEIGHT,
        ms: 1,
        padding: [8, 22, 0, 0],
        legend: { show: false },
        cursor: { y: false, drag: { x: false }, points: { show: false } },
        hooks: { setCursor: [({ cursor }) => setPointed(cursor.idx)] },
        scales: {
          x: {
            range: ({ data: [all] }, from, to) => {
              const half = bars ? (to - from) / Math.max(1, all.length - 1) / 2 : 0;
              return [from - half, to + half];
            },
          },
          // An empty chart ends below 1, so that its axis does not show a millionth of a dollar.
          y: { range: (_, __, most) => [0, most ? Math.max(most, 1) * 1.1 : 0.9] },
        },
        axes: [
          {
            ...{ ...axis, size: 24, space: 90, grid: { show: false } },
            values: (_, ticks, __, ___, step) => ticks.map((at) => tick(at, step)),
          },
          {
            ...{ ...axis, size: 60, space: 28, incrs: WHOLE_STEPS, grid: { stroke: colour("line"), width: 1 } },
            values: (_, ticks) => ticks.map((value) => formatted(value)),
          },
        ],
        series: [
          {},
          bars ? barsIn(layers > 0 ? "edge" : `${tone}-fill`) : steps,
          ...Array.from({ length: layers }, (_, index) => barsIn(`part-${layers - index}`)),
          { stroke: colour("text"), width: 1, dash: [5, 4], points: { show: false } },
        ],
      },
      [[], [], [], ...Array.from({ length: layers }, () => [])],
      element,
    );
    setPlot(made);
    const resizing = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    return () => {
      resizing.disconnect();
      made.destroy();
    };
  }, [shape, tone, layers, isDark]);

  useEffect(() => {
    const data: uPlot.AlignedData = [[...times], [...values], ...stacked(parts), times.map(() => limit ?? null)];
    // When the number of parts changes, this runs once more for the plot that is being replaced.
    if (plot?.series.length === data.length) plot.setData(data);
  }, [plot, times, values, parts, limit]);

  const [at, value] = [times[pointed ?? -1], values[pointed ?? -1]];
  return (
    <div className="chart" role="img" aria-label={label}>
      <div ref={box} />
      {at !== undefined && value !== undefined && (
        <span className="readout">
          {new Date(at).toLocaleString()} · <strong>{format(value)}</strong>
        </span>
      )}
    </div>
  );
}
