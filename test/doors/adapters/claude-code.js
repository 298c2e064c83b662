import { playThroughHooks } from "../hooks/session.js";

export default (_t, scene) => playThroughHooks("claude-code", scene);
