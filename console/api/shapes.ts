// The answers of the routes that are not the ledger's own requests.

import type { StoppedRun } from "../../src/ledger/confirmations.js";
import type { Grant, Latch, RunEntry, Total, TreeTotals } from "../../src/ledger/entities.js";
import type { Lockout } from "../../src/ledger/keys.js";

export interface Page<Item> {
  readonly items: Item[];
  readonly next: string | null;
}

export interface ListedRun extends RunEntry {
  readonly tree: TreeTotals;
}

export interface AgentEntry {
  readonly id: string;
  readonly live: number;
  readonly runs: ListedRun[];
  readonly spending: Pick<TreeTotals, "usd" | "inexact">;
  readonly last?: ListedRun;
  readonly totals: Total[];
  readonly latches: Latch[];
  readonly grants: Grant[];
  readonly reviews: number;
  readonly lockout?: Lockout;
}

export interface RunDetail extends ListedRun {
  readonly latches: Latch[];
  readonly totals: Total[];
  readonly snapshot: boolean;
}

export interface Confirmations {
  readonly latch: Latch | null;
  readonly runs: StoppedRun[];
}
