// The same route, built by webpack in place of Turbopack.
import * as next from "./next.js";

export const { api, local, install, command } = next;
export const build = (folder) => [...next.build(folder), "--webpack"];
