import { Link } from "wouter";
import type { Lockout } from "../../src/ledger/keys.js";
import { Badge } from "./badge.js";
import { Ago } from "./time.js";

export const LockedOut = ({ lockout }: { lockout: Lockout }) => (
  <Badge look={["warn", "lock"]}>{lockout.partly && "partly "}locked out</Badge>
);

export function LockoutNote({ lockout: { key, state, at, partly } }: { lockout: Lockout }) {
  return (
    <p className="note warn">
      <span>
        The key <code>{key}</code> {state === "revoked" ? "was revoked" : "expired"} <Ago at={at} />.{" "}
        {partly
          ? "A process still sends it, and the server refuses that process's calls. Give it a key that works."
          : "This agent has no other key, so the server refuses all its calls."}{" "}
        <Link href="/settings/agents">Manage keys</Link>
      </span>
    </p>
  );
}
