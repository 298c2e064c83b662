import { createRequire } from "node:module";

/** Loads a dependency at its first use. Each takes longer to load than a hook may take in all. */
export function lazily<Library>(name: string): () => Library {
  let library: Library | undefined;
  return () => (library ??= createRequire(import.meta.url)(name) as Library);
}
