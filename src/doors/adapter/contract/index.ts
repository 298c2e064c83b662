export { testModelContract } from "./model-tests.js";
export { testToolContract } from "./tool-tests.js";
export type { ContractOptions, ModelScene, Play, Scene } from "./types.js";
