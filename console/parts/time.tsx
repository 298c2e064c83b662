import { useSyncExternalStore } from "react";
import { formatDuration } from "../../src/text/duration.js";
import { now } from "../api/client.js";
import { createListeners } from "../api/listeners.js";
import { moment } from "./format.js";

const { subscribe: everySecond, notify } = createListeners();
setInterval(notify, 1000);

/** Renders again only when what `read` makes of the time has changed. */
export const useClock = <T extends string | number | boolean>(read: (now: number) => T): T =>
  useSyncExternalStore(everySecond, () => read(Math.ceil(now() / 1000) * 1000));

export const seconds = (ms: number): string => formatDuration(Math.max(0, Math.floor(ms / 1000)) * 1000);

export function Ago({ at }: { at: number }) {
  return <time title={moment(at)}>{useClock((now) => seconds(now - at).split(" ")[0] ?? "")} ago</time>;
}

export function Left({ until }: { until: number }) {
  const left = useClock((now) => (until > now ? `${seconds(until - now)} left` : "no time left"));
  return <time title={moment(until)}>{left}</time>;
}
