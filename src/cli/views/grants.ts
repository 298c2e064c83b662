import type { GrantsChanged } from "../../operations/grants.js";
import { printable } from "../../text/printable.js";
import { tell } from "../output.js";

export function toolWords({ tools }: GrantsChanged): string {
  return tools.includes("*") ? "every tool and model" : printable(tools.join(", "));
}

export function warnIfUnknown({ known, agent, target }: GrantsChanged): void {
  const unknown = target ? `a run with ${target}` : `an agent called "${agent}"`;
  if (known) return;
  tell(`This ledger has never seen ${printable(unknown)}. Check the name: killcord status`);
  if (/^[0-9a-f]{16}$/.test(agent))
    tell(`If that is a key's id, the key still works. To end it: killcord keys revoke ${agent}`);
}
