import type { GrantsChanged } from "../../operations/grants.js";
import { printable } from "../../text/printable.js";
import { tell } from "../output.js";

export function toolWords({ tools }: GrantsChanged): string {
  return tools.includes("*") ? "every tool and model" : printable(tools.join(", "));
}

export function warnIfUnknown({ known, agent }: GrantsChanged): void {
  if (!known) tell(`This ledger has never seen an agent called "${printable(agent)}". Check the name: killcord status`);
}
