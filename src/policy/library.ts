import { withRequire } from "../host/bundled-require.js";
import loaders from "./library-loaders.cjs";

type Loaders = typeof loaders;

/** Loads a dependency at its first use. Each takes longer to load than a hook may take in all. */
export function lazily<Name extends keyof Loaders>(name: Name): Loaders[Name] {
  let library: unknown;
  return (() => (library ??= withRequire<unknown>(loaders[name]))) as Loaders[Name];
}
