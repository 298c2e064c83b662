import { decideCommand } from "../review-command.js";

export default decideCommand(
  "approve",
  'It covers the exact action that "killcord reviews" shows, or that action with the arguments of --args.',
);
