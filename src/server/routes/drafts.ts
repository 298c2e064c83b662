// What an editor needs before it publishes. None of these changes anything.

import { z } from "zod";
import { count, name, policyText } from "../../ledger/shapes/index.js";
import { checkDraft } from "../../operations/policies/check.js";
import { MAX_RUNS, tryHistory } from "../../operations/policies/history.js";
import { diffOf, versionOf } from "../../operations/policies/publishing.js";
import { draftCheck, history, historyQuery, sample } from "../../operations/policies/shapes.js";
import { asPublished, timeLimited, trySample, VERDICTS } from "../../operations/policies/trial.js";
import { route } from "../route.js";

const text = z.string();
const draft = z.object({ text: policyText, name: name.default("draft").describe("What it would be published as.") });

export default [
  route({
    method: "GET",
    path: "/api/v1/policies/{name}/diff",
    role: "viewer",
    summary: "A unified diff of two versions. The default is the latest against the one before",
    input: z.object({ name, from: count.optional(), to: count.optional() }),
    output: z.object({ diff: text }),
    async handle({ name, from, to }, { ledger }) {
      const newer = await versionOf(ledger, name, to);
      const older = from ?? newer.version - 1;
      return { diff: await diffOf(older === 0 ? undefined : await versionOf(ledger, name, older), newer) };
    },
  }),
  route({
    method: "POST",
    path: "/api/v1/drafts/check",
    role: "viewer",
    summary: "A draft's mistakes by line, its warnings, and how it differs from the latest version of that name",
    input: draft,
    output: draftCheck.extend({
      latest: count.describe("The `base` to publish it with, if the edit began now."),
      diff: text,
    }),
    async handle({ text, name }, { ledger }) {
      const [latest] = await ledger.policyVersions({ name, limit: 1 });
      return { ...checkDraft(text, name), latest: latest?.version ?? 0, diff: await diffOf(latest, { name, text }) };
    },
  }),
  route({
    method: "POST",
    path: "/api/v1/drafts/sample",
    role: "operator",
    summary: "What a draft's rules say of one action. Its code and judges are run on the server",
    input: draft.extend({ sample }),
    output: z.object({
      ...{ decision: z.enum(VERDICTS), rule: text.optional(), reason: text.optional(), result: z.unknown().optional() },
      rules: z.array(z.object({ rule: text, kind: text, outcome: text, check: text.optional(), ms: count.optional() })),
    }),
    handle: ({ text, name, sample }, { server }) =>
      trySample(asPublished(text, name), sample, timeLimited({ env: server.env })),
  }),
  route({
    method: "POST",
    path: "/api/v1/drafts/history",
    role: "operator",
    summary: "The past calls and results that a draft's rules would have decided otherwise",
    input: draft.extend({ ...historyQuery.shape, runs: z.int().min(1).max(MAX_RUNS).optional() }),
    output: history,
    handle: ({ text, ...query }, { ledger, server }) =>
      tryHistory(ledger, asPublished(text, query.name), query, { env: server.env }),
  }),
];
