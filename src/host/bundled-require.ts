/**
 * Runs `load`, which requires CommonJS libraries. In an ES module that esbuild has bundled, such a library reaches
 * Node's own modules only through a global `require`, so there is one while it loads.
 */
export function withRequire<T>(load: () => T): T {
  if ("require" in globalThis) return load();
  Reflect.set(globalThis, "require", process.getBuiltinModule);
  try {
    return load();
  } finally {
    Reflect.deleteProperty(globalThis, "require");
  }
}
