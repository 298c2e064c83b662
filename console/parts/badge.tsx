// Every state has a shape and a word as well as a colour. Red is for what is stopped, and for nothing else.
import type { ReactNode } from "react";
import type { Level } from "../../src/decision.js";
import type { RunState } from "../../src/ledger/entities.js";
import { Icon, type IconName } from "./icon.js";
import { LATCHED } from "./words.js";

export type Look = readonly [tone: "live" | "stopped" | "warn" | "ask" | "plain", icon?: IconName];

export function Badge({ look = ["plain"], children }: { look?: Look; children: ReactNode }) {
  const [tone, icon] = look;
  return (
    <span className={`badge ${tone}`}>
      {icon && <Icon name={icon} />}
      {children}
    </span>
  );
}

export const RUN_LOOKS: Readonly<Record<RunState, Look>> = {
  running: ["live", "live"],
  completed: ["plain", "done"],
  failed: ["warn", "cross"],
  paused: ["ask", "pause"],
  blocked: ["warn", "refused"],
  halted: ["stopped", "stop"],
  lost: ["warn", "warn"],
};

export const RunBadge = ({ state }: { state: RunState }) => <Badge look={RUN_LOOKS[state]}>{state}</Badge>;

export const LevelBadge = ({ level }: { level: Level }) => (
  <Badge look={level === "pause" ? ["warn", "pause"] : ["stopped", "stop"]}>{LATCHED[level].toLowerCase()}</Badge>
);

export const VERDICT_LOOKS = {
  allow: ["live", "done"],
  repeat: ["plain", "done"],
  review: ["ask", "wait"],
  deny: ["warn", "refused"],
  unavailable: ["warn", "warn"],
  halt: ["stopped", "stop"],
} as const satisfies Record<string, Look>;

export const Verdict = ({ of }: { of: keyof typeof VERDICT_LOOKS }) => <Badge look={VERDICT_LOOKS[of]}>{of}</Badge>;
