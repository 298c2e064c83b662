import type { Cause } from "../../decision.js";
import { thisSystem } from "../../supervisor/tree/this-system.js";
import { eventually } from "./ground.js";
import { HANG } from "./hung-agent.js";
import { failed, fired, type Row } from "./row.js";

/** The row for one of the supervisor's limits, which a silent, hung process passes at once. */
export function overstaying(cause: Cause, value: string, what: string): Row {
  return async (ground) => {
    const flags = [`--${cause}`, value, "--grace", "0", "--no-snapshot"];
    const supervisor = ground.killcord("run", ...flags, "--", process.execPath, "-e", HANG);
    let over = false;
    void supervisor.exited.then(() => {
      over = true;
    });
    if (!(await eventually(() => over))) {
      await ground.ledger.latch({ target: "all", level: "kill", by: "drill" });
      await supervisor.exited;
      return failed(`${what} ran on`);
    }
    const [run] = await ground.ledger.runs({});
    if (run?.grounds?.cause !== cause) return failed(`it ended for another cause: ${supervisor.output()}`);
    if (thisSystem.find(Number(run.details.pid))) return failed(`${what} outlived its supervisor`);
    return fired(`${what} was killed`);
  };
}
