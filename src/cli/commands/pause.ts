import { latchCommand } from "../latch-command.js";

export default latchCommand(
  "pause",
  "Calls in flight finish, and a supervised command is suspended. Timeouts do not count the pause.",
);
