import { z } from "zod";
import * as shape from "../../ledger/shapes/index.js";
import { page, pageOf, paging } from "../paging.js";
import { receiptField as receipt, receiptFor } from "../receipts.js";
import { type Call, route } from "../route.js";

const { count, name, reason } = shape;
const issued = shape.key.extend({ key: z.string().describe("The secret. It is shown this once.") });

function actOf<Input extends object>(action: string, input: Input, call: Call) {
  const [credential] = call.server.authenticator.credentialOf(call.request);
  return { ...input, by: call.by, credential, receipt: receiptFor(call, action, input) };
}

export default [
  route({
    method: "GET",
    path: "/api/v1/keys",
    role: "admin",
    summary: "Agents' keys and operators' tokens, newest first, without their secrets",
    input: paging,
    output: page(shape.key),
    handle: async ({ cursor, limit }, { server }) =>
      pageOf(await server.keyring.list({ before: cursor, limit }), limit, ({ id }) => id),
  }),
  route({
    method: "POST",
    path: "/api/v1/keys",
    role: "admin",
    summary: "Register an agent or an operator, and get a key",
    input: z.strictObject({
      ...{ name, role: shape.role, reason, receipt },
      note: shape.shortText.optional().describe("Tells it from the other keys of its name."),
      expires: count.min(1).optional().describe("Milliseconds from now."),
    }),
    output: issued,
    handle: (input, call) => call.server.keyring.add(actOf("addKey", input, call)),
  }),
  route({
    method: "POST",
    path: "/api/v1/keys/{id}/rotate",
    role: "admin",
    summary: "Replace a key",
    input: z.strictObject({
      id: name,
      reason,
      receipt,
      grace: count.optional().describe("How long the old one still works."),
    }),
    output: issued,
    handle: (input, call) =>
      call.server.keyring.rotate(actOf("rotateKey", input, call)).finally(() => call.server.authenticator.forget()),
  }),
  route({
    method: "POST",
    path: "/api/v1/keys/{id}/revoke",
    role: "admin",
    summary: "End a key and the sessions that it began, and stop the runs that use it",
    input: z.strictObject({ id: name, reason, receipt }),
    output: shape.key,
    handle: (input, call) =>
      call.server.keyring.revoke(actOf("revokeKey", input, call)).finally(() => call.server.authenticator.forget()),
  }),
];
