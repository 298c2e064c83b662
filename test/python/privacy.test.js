import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { needsPython } from "../support/python.js";
import { play } from "./recorded.js";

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
});
