import { InputError } from "../../errors.js";
import { type Host, parseHost } from "./hosts.js";

export interface SandboxSettings {
  /** No hosts means that the network is off. */
  readonly network: "open" | readonly Host[];
  /** Paths that may be written besides the workspace. */
  readonly writable: readonly string[];
}

export const SANDBOX_OPTIONS = {
  sandbox: { type: "boolean", about: "Let the command write only in this folder, and hide the ledger from it" },
  network: {
    type: "string",
    multiple: true,
    value: "HOSTS",
    about: "With --sandbox: off (default), open, or HOST[:PORT],…",
  },
  writable: { type: "string", multiple: true, value: "PATH", about: "With --sandbox: another path that it may write" },
} as const;

interface SandboxFlags {
  readonly sandbox?: boolean;
  readonly network?: readonly string[];
  readonly writable?: readonly string[];
}

export function sandboxSettings({ sandbox, network = [], writable = [] }: SandboxFlags): SandboxSettings | undefined {
  if (!sandbox) {
    if (network.length + writable.length === 0) return undefined;
    throw new InputError(`--${network.length > 0 ? "network" : "writable"} limits nothing without --sandbox. Add it.`);
  }
  const words = [...new Set(network.flatMap((list) => list.split(",")).map((word) => word.trim()))];
  const mode = words.find((word) => word === "off" || word === "open");
  if (mode && words.length > 1) throw new InputError(`--network ${mode} stands alone. Give it, or a list of hosts.`);
  return { network: mode === "open" ? mode : mode === "off" ? [] : words.map(parseHost), writable };
}
