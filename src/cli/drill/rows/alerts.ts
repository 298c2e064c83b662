import { Dispatcher } from "../../../exporters/dispatcher.js";
import { count } from "../../views/words.js";
import { failed, fired, type Row, skipped } from "../row.js";

const REASON = "This is a drill, on a scratch ledger. Nothing was stopped.";

/** The one row that leaves the machine: only the real receiver can show that its address works. */
const alerts: Row = async ({ ledger, policy }) => {
  const sinks = policy.sinks.flatMap((sink) => (sink.kind === "alert" ? [{ ...sink, on: ["stop"] as const }] : []));
  if (sinks.length === 0) return skipped("the policy has no alerts, so nobody is told of a stop");
  const { agent } = policy;
  const dispatcher = new Dispatcher({ ledger, sinks, agent, env: process.env, warn() {} });
  await dispatcher.enlist();
  await ledger.latch({ target: `agent:${agent}`, level: "stop", by: "killcord drill", reason: REASON });
  const tallies = await dispatcher.close({ patience: 10_000 });
  const unsent = tallies.filter(({ sent }) => sent === 0).map(({ name, failure }) => `${name}: ${failure}.`);
  const faults = [...dispatcher.faults, ...unsent];
  if (faults.length > 0) return failed(faults.join(" "));
  return fired(`${count(tallies.length, "receiver")} accepted the alert of a stop, marked as a drill`);
};

export default alerts;
