import { InputError } from "../errors.js";
import type { Sink } from "../policy/sinks.js";
import { alertOutlet } from "./alerts.js";
import { langfuseOutlet } from "./langfuse.js";
import { otelOutlet } from "./otel.js";
import type { Outlet } from "./receiver.js";

const WHAT = { alert: "An alert", otel: "OpenTelemetry's spans", langfuse: "Langfuse's scores" };

/** The sinks that `env` has all the settings for, and a sentence about each other. `site` is the console's address. */
export function outletsOf(
  sinks: readonly Sink[],
  env: NodeJS.ProcessEnv,
  site: string | undefined,
): { outlets: Outlet[]; faults: string[] } {
  const outlets = new Map<string, Outlet>();
  const faults: string[] = [];
  const traced = sinks.some(({ kind }) => kind === "otel");
  for (const sink of sinks) {
    try {
      const outlet =
        sink.kind === "alert"
          ? alertOutlet(sink, env, env.KILLCORD_CONSOLE_URL || site)
          : sink.kind === "otel"
            ? otelOutlet(sink, env)
            : langfuseOutlet(sink, env, traced);
      const same = outlets.get(outlet.identity);
      outlets.set(outlet.identity, { ...outlet, on: [...new Set([...(same?.on ?? []), ...outlet.on])] });
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      faults.push(`${WHAT[sink.kind]} will not be sent: ${error.message}.`);
    }
  }
  return { outlets: [...outlets.values()], faults };
}
