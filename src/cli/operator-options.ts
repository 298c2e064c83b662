// What the operator's commands share.

import type { Selector } from "../ledger/entities.js";
import type { Ledger } from "../ledger/ledger.js";
import { openLedger } from "../ledger/open.js";
import { resolveTarget } from "../operations/target.js";
import { defineCommand } from "./command.js";
import type { Definition, Invocation, Options } from "./definition.js";
import { printJson } from "./output.js";

export const JSON_FLAG = { json: { type: "boolean", about: "Print JSON" } } as const;
export const REASON_FLAG = { reason: { type: "string", value: "R", about: "A reason to keep in the log" } } as const;
export const AGENT_FLAG = {
  agent: { type: "string", value: "A", about: "Only this agent's runs on a thread or with a label" },
} as const;

export async function withLedger<T>(use: (ledger: Ledger) => Promise<T>): Promise<T> {
  const ledger = await openLedger();
  try {
    return await use(ledger);
  } finally {
    await ledger.close();
  }
}

interface LedgerCommand<O extends Options, Result> extends Omit<Definition<O>, "run"> {
  run(ledger: Ledger, invocation: Invocation<O>): Promise<Result>;
  /** Prints the result for people. */
  show(result: Result, ledger: Ledger, invocation: Invocation<O>): unknown;
}

/** A command that does one thing with the user's ledger. It also takes `--json`, which prints the result as it is. */
export function ledgerCommand<const O extends Options, Result>({ run, show, ...rest }: LedgerCommand<O, Result>) {
  return defineCommand<Options>({
    ...rest,
    options: { ...rest.options, ...JSON_FLAG },
    run: (invocation) =>
      withLedger(async (ledger) => {
        const result = await run(ledger, invocation as Invocation<O>);
        if (invocation.values.json) printJson(result);
        else await show(result, ledger, invocation as Invocation<O>);
      }),
  });
}

/** What a list is narrowed to. `--agent` alone means that agent. */
export async function filterOf(ledger: Ledger, typed: string | undefined, agent?: string): Promise<Partial<Selector>> {
  if (typed === undefined && agent === undefined) return {};
  return resolveTarget(ledger, typed ?? `agent:${agent}`, { agent });
}
