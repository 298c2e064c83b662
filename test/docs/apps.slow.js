// The guides whose examples load a framework.
import { test } from "node:test";
import { GUIDE, openGuide } from "../support/docs.js";
import { startUpstream } from "../support/upstream.js";

const LANGCHAIN = ["@langchain", "langchain", "zod"];

test("the guide to LangGraph prints what it shows", GUIDE, (t) =>
  openGuide(t, "guides/langgraph.md", { packages: LANGCHAIN }).follow(),
);

test("the guide to approving refunds prints what it shows", GUIDE, (t) => {
  const openReview = `$(killcord reviews --json | node -p 'JSON.parse(fs.readFileSync(0))[0].id')`;
  const edit = (text) => text.replace(/(?<=killcord (?:approve|reject) )\w+/, () => openReview);
  const masks = [[/expires in .*/g, "expires in TIME"]];
  return openGuide(t, "guides/approve-refunds.md", { packages: LANGCHAIN, edit, masks }).follow();
});

test("the guide to other frameworks prints what it shows for the AI SDK", GUIDE, async (t) => {
  const refund = (order, cents) => ({ name: "issue_refund", args: { order, cents } });
  const upstream = await startUpstream(t, ({ text }) =>
    text.includes("Refused by killcord")
      ? { text: "I refunded A-1, but I am not allowed to refund A-2." }
      : { calls: [refund("A-1", 30_000), refund("A-2", 1_200_000)] },
  );
  const guide = openGuide(t, "guides/other-frameworks.md", { packages: ["@ai-sdk", "ai", "zod"] });
  Object.assign(guide.env, upstream.env);
  await guide.follow();
});

test("the guide's adapter passes the contract suite", GUIDE, (t) => {
  const guide = openGuide(t, "guides/write-an-adapter.md", { masks: [[/pass [1-9]\d*/, "pass N"]] });
  return guide.follow();
});
