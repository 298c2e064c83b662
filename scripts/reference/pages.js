import { join } from "node:path";
import { root } from "../root.js";
import { commands } from "./commands.js";
import { limits } from "./limits.js";
import { policyKeys } from "./policy-keys.js";
import { routes } from "./routes.js";

/** What makes each generated page of docs/reference/. */
export const PAGES = { commands, "policy-keys": policyKeys, routes, limits };

export const pageFile = (name) => join(root, "docs/reference", `${name}.md`);

export const pageText = async (name) =>
  `<!-- "npm run reference" writes this page from the source. Do not edit it here. -->\n\n${await PAGES[name]()}`;
