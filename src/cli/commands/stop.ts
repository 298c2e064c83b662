import { latchCommand } from "../latch-command.js";

export default latchCommand(
  "stop",
  "After this command returns, the target can take no action, in any process, until you reset it.\nStopping a run also stops its thread. A stop on an agent, on a label (label:customer=acme) or on all covers later runs too.\nThe command waits for supervised commands to end, and exits with 1 if one may still be running.",
);
