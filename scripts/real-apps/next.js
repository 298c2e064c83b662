// A Next.js route with no next.config, on the local ledger.
import { join } from "node:path";
import { installNodeApp } from "./support/node-app.js";

const ROUTE = `import { agentsOn } from "../../bundles/app/agents.js";
import * as modules from "../../bundles/app/imported.js";

const answer = agentsOn(modules);

export async function POST(request) {
  return Response.json(await answer(await request.json()));
}
`;

const next = (folder, ...args) => [process.execPath, join(folder, "node_modules/next/dist/bin/next"), ...args];

export const api = "route";
export const local = true;
export const install = (folder, tarball) =>
  installNodeApp(folder, tarball, ["next", "react", "react-dom", "ai", "@openai/agents"], {
    "app/agent/route.js": ROUTE,
  });
export const build = (folder) => next(folder, "build");
export const command = (folder, port) => next(folder, "start", "--hostname", "127.0.0.1", "--port", String(port));
