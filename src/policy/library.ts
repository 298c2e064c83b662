import { createRequire } from "node:module";

const loaders = new Map<string, () => unknown>();

/** Lets a bundle bring its own copy of a dependency, which `lazily` would otherwise look for on disk. */
export function supplyLibrary(name: string, load: () => unknown): void {
  loaders.set(name, load);
}

/** Loads a dependency at its first use. Each takes longer to load than a hook may take in all. */
export function lazily<Library>(name: string): () => Library {
  let library: Library | undefined;
  return () => (library ??= (loaders.get(name)?.() ?? createRequire(import.meta.url)(name)) as Library);
}
