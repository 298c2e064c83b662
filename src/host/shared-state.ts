/**
 * State that every copy of killcord in this process has in common. Next.js loads a module once for each route and at
 * each reload, while an app keeps its cord or its graph in a global.
 */
export function shared<T>(name: string, create: () => T): T {
  const key = Symbol.for(`killcord.shared.${name}`);
  if (!(key in globalThis)) Object.defineProperty(globalThis, key, { value: create() });
  return Reflect.get(globalThis, key);
}
