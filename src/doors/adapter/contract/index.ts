export { testModelContract } from "./model-tests.js";
export { playInPython } from "./python-player.js";
export { testToolContract } from "./tool-tests.js";
export type { ContractOptions, ModelScene, Play, Scene } from "./types.js";
