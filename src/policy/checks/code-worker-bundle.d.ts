// scripts/build/code-worker.js writes this module, so that an app's bundle needs no file for the worker.

/** code-worker.ts with QuickJS, as one script. */
export const script: string;
/** The QuickJS engine, in base64. */
export const wasm: string;
