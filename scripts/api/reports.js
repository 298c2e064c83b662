import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { PYTHON } from "../../test/support/python.js";
import { root } from "../root.js";
import { commands } from "./commands.js";
import { routes } from "./routes.js";
import { types } from "./types.js";

const python = () => execFileSync(PYTHON, [join(root, "scripts/api/python.py")], { encoding: "utf8" });

/** What makes each part of the report of the public API. */
export const REPORTS = { types, commands, routes, python };

export const reportFile = (name) => join(root, "test/promises/api", `${name}.txt`);
