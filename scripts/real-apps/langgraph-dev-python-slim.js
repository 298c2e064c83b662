// The same without the npm package, so that the server judges.
export { api, command, installPythonApp as install } from "./langgraph-dev-python.js";
