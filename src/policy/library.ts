import { withRequire } from "../host/bundled-require.js";
import loaders from "./library-loaders.cjs";

/** Loads a dependency at its first use. Each takes longer to load than a hook may take in all. */
export function lazily<Library>(name: keyof typeof loaders): () => Library {
  let library: Library | undefined;
  return () => (library ??= withRequire(loaders[name]) as Library);
}
