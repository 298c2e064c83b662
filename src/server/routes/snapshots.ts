// A run's snapshots stay on the machine, and in the home, that took them. Only a server that shares it has them.
import { isUtf8 } from "node:buffer";
import { hostname } from "node:os";
import { z } from "zod";
import { Refused } from "../../ledger/http/protocol.js";
import { listRollbacks, MAX_ROLLBACKS } from "../../ledger/rules/rollbacks.js";
import { count, name, reason } from "../../ledger/shapes/index.js";
import { inEffect, isCutShort } from "../../supervisor/workspace/journal.js";
import { readRecord } from "../../supervisor/workspace/records.js";
import { shellWord } from "../../text/shell-word.js";
import { numberedCursor, page, pageOf, paging } from "../paging.js";
import { changeOnce, receiptField, receiptFor } from "../receipts.js";
import { type Call, route } from "../route.js";
import { hasSnapshot, runAt } from "./runs.js";

const MAX_PATCH_MB = 8;

const flag = z.boolean().optional();
const paths = z.array(z.string());
const entries = z.array(z.object({ path: z.string() }));
const named = paths.max(1000).optional().describe("Only these files and folders, relative to the run's folder.");

async function expectSnapshot(id: string, command: string, { ledger, server }: Call): Promise<void> {
  const run = await runAt(ledger, id);
  if (hasSnapshot(run, server.env)) return;
  const where = `as its own user on ${run.process?.host ?? "its machine"}`;
  const advice = run.door === "supervisor" ? ` Run this ${where}: killcord ${command} ${shellWord(id)}` : "";
  throw new Refused(409, `This server, on ${hostname()}, has no snapshot of run ${id}.${advice}`);
}

const rollbacks = z.object({
  items: z.array(z.object({ at: z.number(), by: z.string(), undo: z.boolean(), reason: z.string() })),
  state: z
    .enum(["none", "rolled-back", "cut-short"])
    .describe("Whether there is a rollback to undo. Without the run's snapshots, the server goes by the items."),
});

export type Rollbacks = z.infer<typeof rollbacks>;

export default [
  route({
    method: "GET",
    path: "/api/v1/runs/{id}/rollbacks",
    role: "viewer",
    summary: `Who began a rollback of a run or an undo, and when: the newest ${MAX_ROLLBACKS}`,
    input: z.object({ id: name }),
    output: rollbacks,
    async handle({ id }, { ledger, server: { store, env } }): Promise<Rollbacks> {
      const run = await runAt(ledger, id);
      const items = await store.transact("read", () => listRollbacks(id));
      if (!hasSnapshot(run, env)) {
        const depth = items.reduceRight((depth, { undo }) => Math.max(0, depth + (undo ? -1 : 1)), 0);
        return { items, state: depth > 0 ? "rolled-back" : "none" };
      }
      const journal = inEffect(readRecord(id, env)?.journal);
      return { items, state: !journal ? "none" : isCutShort(journal) ? "cut-short" : "rolled-back" };
    },
  }),
  route({
    method: "GET",
    path: "/api/v1/runs/{id}/snapshots",
    role: "viewer",
    summary: "The steps of a run that changed files, oldest first, as `killcord snapshots` lists them",
    input: paging.extend({
      ...{ id: name, cursor: numberedCursor.optional() },
      all: flag.describe("Also the steps that changed only a git repository."),
    }),
    output: page(
      z.object({
        ...{ id: count, at: z.number(), files: paths, git: z.boolean() },
        call: z.object({ tool: z.string(), run: z.string() }).nullable(),
      }),
    ),
    async handle({ id, all, cursor = 0, limit }, call) {
      await expectSnapshot(id, "snapshots", call);
      const { listSnapshots } = await import("../../supervisor/workspace/list-snapshots.js");
      const later = listSnapshots(id, { all, env: call.server.env }).filter((snapshot) => snapshot.id > cursor);
      return pageOf(later.slice(0, limit), limit, (last) => last.id);
    },
  }),
  route({
    method: "GET",
    path: "/api/v1/runs/{id}/diff",
    // Files hold secrets, which a viewer is otherwise never shown.
    role: "operator",
    summary: "What differs between two of a run's snapshots, as `killcord diff` prints it",
    input: z.object({
      ...{ id: name, paths: named, stat: flag.describe("Only count the lines.") },
      from: count.optional().describe("A snapshot's id. The default is 0, the start of the run."),
      to: count.optional().describe("The default is the end of the run, or the present."),
    }),
    output: z.object({
      patch: z.string().describe("What `git apply` takes."),
      encoding: z.enum(["utf8", "base64"]).describe("The patch is in base64 if a file in it is not UTF-8."),
      files: z.array(z.object({ path: z.string(), added: count.nullable(), removed: count.nullable() })),
      omitted: paths.describe("Changed files that no snapshot covers, or that are over 50 MB."),
    }),
    async handle({ id, ...options }, call) {
      await expectSnapshot(id, "diff", call);
      const { diff } = await import("../../supervisor/workspace/diff.js");
      const { patch, files, omitted } = await diff(id, { ...options, env: call.server.env });
      if (patch.length > MAX_PATCH_MB * 2 ** 20) {
        throw new Refused(
          409,
          `The patch is over ${MAX_PATCH_MB} MB. Name fewer paths, or run: killcord diff ${shellWord(id)}`,
        );
      }
      const encoding = isUtf8(patch) ? ("utf8" as const) : ("base64" as const);
      return { patch: patch.toString(encoding), encoding, files, omitted };
    },
  }),
  route({
    method: "POST",
    path: "/api/v1/runs/{id}/rollback",
    role: "operator",
    summary: "Roll back a run whose snapshots this server has, as `killcord rollback` does",
    input: z.strictObject({
      ...{ id: name, dryRun: flag, undo: flag, exact: flag, force: flag, overwrite: flag, reason, paths: named },
      to: count.optional().describe("A snapshot's id. The default is 0, the start of the run."),
      receipt: receiptField,
    }),
    output: z.object({
      ...{ run: z.string(), folder: z.string(), dryRun: z.boolean(), undo: z.boolean(), complete: z.boolean() },
      ...{ restored: paths, removed: paths, left: entries, failed: entries, notCovered: entries },
      ...{ lost: paths, copies: z.object({ folder: z.string(), paths }).optional(), repositories: entries },
    }),
    async handle({ id, reason, receipt: _, ...options }, call) {
      await expectSnapshot(id, "rollback", call);
      const { rollback } = await import("../../supervisor/workspace/rollback.js");
      const onBegin = async () =>
        void (await call.ledger.recordRollback({ run: id, undo: options.undo, by: call.by, reason }));
      const receipt = options.dryRun ? undefined : receiptFor(call, "rollback", { id, ...options });
      return changeOnce(call, receipt, () => rollback(id, { ...options, env: call.server.env, onBegin }));
    },
  }),
];
