const SHAPES = {
  stop: "M3.5 3.5h9v9h-9z",
  live: "M8 4.5a3.5 3.5 0 1 0 0 7a3.5 3.5 0 0 0 0-7z",
  idle: "M8 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  done: "M3 8.5l3.2 3.2L13 4.5",
  cross: "M4 4l8 8M12 4l-8 8",
  refused: "M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11zM4.2 4.2l7.6 7.6",
  wait: "M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11zM8 5v3.2l2 1.3",
  warn: "M8 2.5l6 10.5H2zM8 6.8v2.4M8 11.1v.1",
  lock: "M3.5 7.5h9v6h-9zM5.5 7.5v-2a2.5 2.5 0 0 1 5 0v2",
  up: "M8 13V3M4 7l4-4l4 4",
  down: "M8 3v10M4 9l4 4l4-4",
  back: "M10 3L5 8l5 5",
} as const;

export type IconName = keyof typeof SHAPES;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={SHAPES[name]} fill={name === "stop" || name === "live" ? "currentColor" : "none"} />
    </svg>
  );
}
