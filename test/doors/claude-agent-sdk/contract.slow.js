import { testToolContract } from "killcord/adapter/contract";
import { play, toolName } from "./play.js";

// The SDK takes a prompt, and keeps the history itself.
testToolContract("claude-agent-sdk", play, { toolName, skip: /from a history/ });
