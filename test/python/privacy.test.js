// What reaches a server from a Python agent. Every byte is recorded on its way, and searched for marked text.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { describe, it } from "node:test";
import { Receiver } from "ws";
import { needsPython, startPython } from "../support/python.js";
import { testServer } from "../support/server.js";
import { startUpstream } from "../support/upstream.js";
import { workplace } from "../support/workplace.js";

/** A proxy in front of `url`. A client masks its WebSocket frames, so those are also recorded unmasked. */
async function recordingProxy(t, url) {
  const heard = [];
  const proxy = createServer((outer) => {
    let frames;
    outer.on("data", (data) => {
      heard.push(data);
      frames?.write(Buffer.from(data));
      if (!frames && data.includes("Upgrade: websocket"))
        frames = new Receiver({ isServer: true }).on("message", (message) => heard.push(message));
    });
    pipeline(outer, connect(new URL(url).port, "127.0.0.1"), outer, () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close());
  const marks = () => [...new Set(String(Buffer.concat(heard)).match(/MARK(?!s")[A-Z]+|7777\d{4}/gi))].sort();
  return { url: `http://127.0.0.1:${proxy.address().port}`, marks };
}

async function play(t, source, { installed, env } = {}) {
  const server = await testServer(t);
  const proxy = await recordingProxy(t, server.url);
  const own = { ...(await server.envOf("agent:support")), KILLCORD_URL: proxy.url, ...env };
  if (!installed) Object.assign(own, { PATH: "", KILLCORD_BIN: "" });
  own.OPERATOR = JSON.stringify({ url: server.url, key: await server.keyOf("operator") });
  const { code, stderr } = await startPython(t, ["-c", source], { env: own, cwd: workplace(t).folder }).done;
  assert.equal(code, 0, stderr);
  assert.ok((await server.ledger.runs({})).every(({ state }) => ["completed", "halted"].includes(state)));
  return { server, marks: proxy.marks() };
}

const PLAIN = `
import json, os, time, killcord
from concurrent.futures import ThreadPoolExecutor

policy = {
    "agent": "support",
    "rules": [
        {"allow": ["look", "update_note", "send", "wait", "job_status", "write_file", "bash", "batch"]},
        {"allow": "pay", "when": 'args.cents <= 77770002 && args.to.country == "MARKRULE"'},
        {"deny": "batch", "when": "args.items.exists(item, item.cents > 5000)"},
        {"deny": "look", "when": '"Odd key" in args'},
        {"review": "wire"},
    ],
    "budgets": [{"tools": "pay", "sum": "args.cents", "limit": 77770002, "then": "deny"}],
    "effects": [{"tool": "send", "key": "args.order"}],
    "capture": ["args.kept"],
}
redact = lambda text, key: text.replace("MARKREDACTED", "#")

def call(name, args, result="MARKRESULT"):
    try:
        return run.tool(name, args, lambda: result)
    except killcord.Denied as denial:
        return denial.cause

with killcord.run(policy=policy, thread="t1", redact=redact) as run:
    run.hear("My card is MARKUSER 77770009.")
    payment = {"cents": 77770001, "to": {"country": "MARKRULE", "name": "MARKNAME"}, "memo": "MARKMEMO"}
    assert call("pay", {**payment, "to": {"country": "France"}}) == "rule"
    assert [call("pay", payment), call("pay", {**payment, "memo": "Again"})] == ["MARKRESULT", "budget"]
    assert call("update_note", {"text": "MARKNOTE", "tags": ["MARKTAG"], "pin": 77770008}, {"MARKKEY x": 1}) != "rule"
    items = [{"cents": 1000 + at, "what": "MARKITEM"} for at in range(300)]
    assert [call("batch", {"items": items}), call("batch", {"items": [*items, {"cents": 5001}]})] == ["MARKRESULT", "rule"]
    assert call("look", {"Odd key": True}) == "rule"
    assert call("write_file", {"path": "killcord.yaml", "content": "MARKFILE"}) == "rule"
    assert call("bash", {"command": "killcord reset all"}) == "rule"
    assert call("send", {"order": "MARKORDER", "body": "MARKBODY", "kept": "MARKKEPT MARKREDACTED"}, "MARKEFFECT") == "MARKEFFECT"
    assert call("send", {"order": "MARKORDER", "body": "Other"}, "Sent twice") == "MARKEFFECT"
    with run.span("retriever", "find", "MARKSPAN") as span:
        span.output = "MARKSPAN"
    try:
        run.tool("update_note", {}, lambda: {}["MARKERROR"])
    except KeyError:
        pass

    operator = killcord.Operator(**json.loads(os.environ["OPERATOR"]))
    for iban, decide, answer in (("MARKREVIEW 1", operator.approve, "MARKRESULT"), ("MARKREVIEW 2", operator.reject, "review")):
        with ThreadPoolExecutor() as pool:
            wiring = pool.submit(call, "wire", {"iban": iban})
            while not (reviews := operator.reviews()):
                time.sleep(0.02)
            assert reviews[0]["args"] == {"iban": iban}
            assert decide(reviews[0]["id"], by="ada")["by"] == "ada"
            assert wiring.result() == answer

# The rejection stands when its rule has gone.
with killcord.run(policy={"agent": "support", "rules": [{"allow": "*"}]}, thread="t1") as run:
    assert [call("wire", {"iban": "MARKREVIEW 2"}), call("look", {"at": "MARKLATER"})] == ["review", "MARKRESULT"]

def steps_until_halt(*calls):
    global run
    with killcord.run(policy=policy) as run:
        for step in range(12):
            try:
                for name, args, result in calls:
                    call(name, args, result.format(step + 10))
            except killcord.Halted:
                return step

assert steps_until_halt(("update_note", {"text": "MARKLOOP"}, "Error: MARKLOOP is locked at 10:00:{}"))
assert not steps_until_halt(("update_note", {"text": "MARKLOOP"}, "MARKLOOP has {} rows"))
assert not steps_until_halt(("job_status", {"job": "MARKJOB"}, "MARKJOB is still running"), ("wait", {"ms": 30000}, ""))
`;

const GRAPH = `
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from killcord.langgraph import guard

def pay(to: str, memo: str) -> str:
    "MARKDESCRIPTION"
    paid.append(to)
    return "MARKRESULT"

paid = []
agent = create_agent(ChatOpenAI(model="gpt-4o", max_tokens=50), [pay], system_prompt="MARKSYSTEM")
budgets = [{"tokens": 100000, "per": "agent"}]
guard(agent, policy={"agent": "support", "rules": RULES, "budgets": budgets, "spans": ["chain"]}).invoke(
    {"messages": ["Pay MARKPAYEE, says MARKUSER."]}, {"configurable": {"thread_id": "t1"}}
)
assert sorted(paid) == PAID, paid
`;

async function playGraph(t, rules, paid) {
  const calls = ["MARKPAYEE", "MARKTHIEF"].map((to) => ({ name: "pay", args: { to, memo: "MARKMEMO" } }));
  const usage = { input: 700, output: 30 };
  const upstream = await startUpstream(t, [
    { calls, usage },
    { text: "MARKANSWER", usage },
  ]);
  const source = GRAPH.replace("RULES", JSON.stringify(rules)).replace("PAID", JSON.stringify(paid));
  const { server, marks } = await play(t, source, { env: upstream.env });
  assert.equal((await server.ledger.totals({}))[0].spent, upstream.billed.input + upstream.billed.output);
  return marks;
}

describe("what a Python agent sends to its server", needsPython(), () => {
  const STORED = ["MARKEFFECT", "MARKKEPT", "MARKREVIEW"];

  it("with Node, is only what a TypeScript agent sends: captured fields, reviews and effects' results", async (t) => {
    // The others are an amount that is charged, and what a refusal quotes of its rule.
    const { marks } = await play(t, PLAIN, { installed: true });
    assert.deepEqual(marks, [...STORED, "77770001", "77770002", "MARKRULE"].sort());
  });

  it("without Node, is also the policy and the fields that it reads", async (t) => {
    const { server, marks } = await play(t, PLAIN);
    assert.deepEqual(marks, [...STORED, "77770001", "77770002", "MARKORDER", "MARKRULE"].sort());
    assert.match(JSON.stringify(await server.ledger.records({ target: "thread:t1" })), /MARKKEPT #/);
  });

  const graphs = needsPython("langchain", "langchain-openai");

  it("holds no prompt, state or reply of a graph, whose model calls are charged exactly", graphs, async (t) => {
    assert.deepEqual(await playGraph(t, [{ allow: "pay" }], ["MARKPAYEE", "MARKTHIEF"]), []);
  });

  it("holds the user's words where from_user needs them", graphs, async (t) => {
    const marks = await playGraph(t, [{ allow: "pay", when: "from_user(args.to)" }], ["MARKPAYEE"]);
    assert.deepEqual(marks, ["MARKPAYEE", "MARKSYSTEM", "MARKTHIEF", "MARKUSER"]);
  });
});
