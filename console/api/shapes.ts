// The answers of the routes that are not the ledger's own requests.
import type { Grant, Latch, RunEntry, Total } from "../../src/ledger/entities.js";
import type { Confirmation } from "../../src/operations/confirmation.js";

export interface Page<Item> {
  readonly items: Item[];
  readonly next: string | null;
}

export interface AgentEntry {
  readonly id: string;
  readonly live: number;
  readonly runs: RunEntry[];
  readonly last?: RunEntry;
  readonly totals: Total[];
  readonly latches: Latch[];
  readonly grants: Grant[];
  readonly reviews: number;
}

export interface RunDetail extends RunEntry {
  readonly latches: Latch[];
  readonly totals: Total[];
  readonly snapshot: boolean;
}

export interface Confirmations {
  readonly latch: Latch | null;
  readonly runs: (RunEntry & { readonly confirmation: Confirmation })[];
}
