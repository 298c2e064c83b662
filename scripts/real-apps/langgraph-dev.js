// A graph under the JavaScript `langgraph dev`, with a killcord server.
import { join } from "node:path";
import { installNodeApp } from "./support/node-app.js";

const GRAPH = `import * as tools from "@langchain/core/tools";
import * as langgraph from "@langchain/langgraph";
import * as prebuilt from "@langchain/langgraph/prebuilt";
import { guard } from "killcord/langgraph";
import { graphOn } from "./bundles/app/agents.js";

export const graph = guard(graphOn({ langgraph, prebuilt, tools }));
`;

export const api = "langgraph";
export const install = (folder, tarball) =>
  installNodeApp(folder, tarball, ["@langchain/langgraph-cli"], {
    "graph.js": GRAPH,
    "langgraph.json": JSON.stringify({ node_version: "20", graphs: { agent: "./graph.js:graph" } }),
  });
export const command = (folder, port) => [
  ...[process.execPath, join(folder, "node_modules/.bin/langgraphjs"), "dev"],
  ...["--no-browser", "--no-reload", "--host", "127.0.0.1", "--port", String(port)],
];
