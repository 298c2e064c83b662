import { playThroughHooks } from "../hooks/session.js";

export default (_t, scene) => playThroughHooks("codex", scene);
