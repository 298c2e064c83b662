// Every state has a shape and a word as well as a colour. Red is for what is stopped, and for nothing else.
import type { ReactNode } from "react";
import type { Level } from "../../src/decision.js";
import type { RunState } from "../../src/ledger/entities.js";
import { Icon, type IconName } from "./icon.js";

export type BadgeStyle = readonly [tone: "live" | "stopped" | "warn" | "ask" | "plain", icon?: IconName];

export function Badge({ look = ["plain"], children }: { look?: BadgeStyle; children: ReactNode }) {
  const [tone, icon] = look;
  return (
    <span className={`badge ${tone}`}>
      {icon && <Icon name={icon} />}
      {children}
    </span>
  );
}

export const RUN_STYLES: Readonly<Record<RunState, BadgeStyle>> = {
  running: ["live", "live"],
  completed: ["plain", "done"],
  failed: ["warn", "cross"],
  paused: ["ask", "pause"],
  blocked: ["warn", "refused"],
  halted: ["stopped", "stop"],
  lost: ["warn", "warn"],
};

export const RunBadge = ({ state }: { state: RunState }) => <Badge look={RUN_STYLES[state]}>{state}</Badge>;

/** What is `live` under a stop is not yet called stopped. */
export function LevelBadge({ level, live }: { level: Level; live?: boolean }) {
  if (level === "pause") return <Badge look={["warn", "pause"]}>paused</Badge>;
  if (live) return <Badge look={["warn", "wait"]}>stop requested</Badge>;
  return <Badge look={["stopped", "stop"]}>{level === "kill" ? "killed" : "stopped"}</Badge>;
}

export const VERDICT_STYLES = {
  allow: ["live", "done"],
  repeat: ["plain", "done"],
  mask: ["ask", "lock"],
  review: ["ask", "wait"],
  deny: ["warn", "refused"],
  unavailable: ["warn", "warn"],
  halt: ["stopped", "stop"],
} as const satisfies Record<string, BadgeStyle>;

export const Verdict = ({ of }: { of: keyof typeof VERDICT_STYLES }) => <Badge look={VERDICT_STYLES[of]}>{of}</Badge>;
