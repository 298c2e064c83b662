// Which requests, in either direction, are put to the gate, and as what.
import type { Action } from "../../gate/action.js";
import type { Request } from "./message.js";

/**
 * These only set up a connection, list what it offers, or follow work that was admitted. They pass under a stop, so
 * that a client which connects meanwhile works after the reset.
 */
const UNGATED =
  /^(initialize|server\/discover|ping|logging\/setLevel|completion\/complete|subscriptions\/listen|resources\/(un)?subscribe|tasks\/(get|result|cancel)|.+\/list)$/;

export const isGated = ({ method }: Request): boolean => !UNGATED.test(method);

export const isToolCall = ({ method }: Request): boolean => method === "tools/call";

/** A request that is no tool call is a node, which passes unless a latch, a budget or a rule for nodes stands in its way. */
export function actionOf(request: Request, cwd: string | undefined): Action {
  const { method, params } = request;
  if (!isToolCall(request)) return { scope: "node", name: method };
  return {
    scope: "mcp",
    name: `${params.name}`,
    args: params.arguments ?? {},
    cwd,
    withholds: params.task === undefined,
    // The server checks the arguments against its schema.
    acceptEdit: (args) => args,
  };
}
