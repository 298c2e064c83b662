// Rules must give the same verdicts whether killcord runs beside the agent, or a server judges from outlines.
import { describe, it } from "node:test";
import { needsPython } from "../support/python.js";
import { play } from "./recorded.js";

const SHARED = `
import json, os, urllib.request, killcord

def start(thread=None, **policy):
    return killcord.run(policy={"agent": "support", "rules": [{"allow": "*"}], **policy}, thread=thread)

def call(run, name, args, result="ran"):
    try:
        return run.tool(name, args, lambda: result)
    except killcord.Denied as denial:
        return denial.cause

def same(got, wanted):
    assert got == wanted, got
`;

const RULES = `
KEY = "AKIA" + "IOSFODNN7QWERTYU"
for scan, found in (("pii(args)", "ann@example.com"), ("secrets(args)", KEY), ("pii(args.body)", "ann@example.com")):
    with start(rules=[{"allow": "*"}, {"deny": "send", "when": scan}], loops="off") as run:
        places = [found, [{"a": ["x", found]}], {found: 1}, {"Odd key": found}, [*map(str, range(2000)), found], "x " * 5000 + found]
        same([call(run, "send", {"body": body}) for body in [*places, "Hello."]], ["rule"] * len(places) + ["ran"])

budget = {"tools": "pay", "when": 'args.plan == "free"', "sum": "args.cents", "by": "args.to.id", "limit": 1000, "then": "deny"}
with start(budgets=[budget]) as run:
    payments = [("free", 600, "ann"), ("paid", 600, "ann"), ("free", 600, "bob"), ("free", 401, "ann"), ("free", 400, "ann")]
    same([call(run, "pay", {"plan": plan, "cents": cents, "to": {"id": to}}) for plan, cents, to in payments], ["ran"] * 3 + ["budget", "ran"])

with start("effects", effects=["ship", {"tool": "bill", "key": "args.lines"}]) as run:
    orders = [{"lines": {"A-1": 500}}, {"lines": {"A-2": 500}}, {"lines": {"A-1": 501}}, {"lines": {"A-1": 500}}]
    for tool in ("ship", "bill"):
        same([call(run, tool, order, at) for at, order in enumerate(orders)], [0, 1, 2, 0])

rules = [{"allow": "*"}, {"mask": "find", "on": "result", "when": "pii(result)"}, {"deny": "read", "on": "result", "when": 'args.box == "hr" && result.size > 1000'}]
with start(rules=rules) as run:
    assert "ann@" not in str(call(run, "find", {}, {"rows": ["To ann@example.com."]}))
    same([call(run, "read", {"box": box}, {"size": 2000}) for box in ("hr", "it")], ["rule", {"size": 2000}])

with start("words", rules=[{"allow": "pay", "when": "from_user(args.to)"}]) as run:
    run.hear("Pay DE89370400440532013000.")
    same([call(run, "pay", {"to": to}) for to in ("DE89370400440532013000", "GB33BUKB20201555555555")], ["ran", "rule"])

# The run learns of the new policy through a refusal.
with start("published") as run:
    same(call(run, "pay", {"to": "mallory"}), "ran")
    operator = json.loads(os.environ["OPERATOR"])
    text = json.dumps({"version": 1, "rules": [{"deny": "pay", "when": "!from_user(args.to)"}]})
    headers = {"authorization": "Bearer " + operator["key"], "content-type": "application/json"}
    for path, body in (("publish", {"name": "payees", "text": text, "base": 0}), ("assign", {"policies": [{"policy": "payees"}]})):
        urllib.request.urlopen(urllib.request.Request(f"{operator['url']}/api/v1/ledger/{path}", json.dumps(body).encode(), headers))
    same(call(run, "pay", {"to": "carol"}), "rule")
    run.hear("Yes, pay carol.")
    same([call(run, "pay", {"to": to}) for to in ("carol", "mallory")], ["ran", "rule"])
`;

const LOOPS = `
NAMES = "ann bob carol dave erin frank grace heidi ivan judy karl lena mike nina otto pia quinn rosa sam tina".split()
rows = [{"name": f"Row {name}"} for name in NAMES * 12]
HEALTHY = {
    "ids": lambda n: ("get_order", {"id": 1000 + n}, {"id": 1000 + n, "status": "shipped"}),
    "pages": lambda n: ("list_orders", {"offset": 500 * n}, f"Orders {500 * n} to {500 * n + 499}"),
    "addresses": lambda n: ("send_email", {"to": f"{NAMES[n]}@example.com", "body": "We have moved."}, "Sent."),
    "keys of arguments": lambda n: ("update_cells", {"cells": {f"B{n}": "done"}}, "ok"),
    "keys of a result": lambda n: ("next_item", {}, {NAMES[n].title(): True}),
    "keys of a poll": lambda n: ("get_status", {}, {"done": {NAMES[n].title(): True}}),
    "a long poll": lambda n: ("get_status", {}, [*rows, {"name": NAMES[n]}]),
    "the end of a long result": lambda n: ("list_rows", {}, [*rows, {"name": NAMES[n]}]),
    "the end of long arguments": lambda n: ("save_rows", {"rows": [*rows, {"name": NAMES[n]}]}, "ok"),
    "the middle of a text": lambda n: ("read_log", {}, "A line.\\n" * 400 + NAMES[n] + "\\nA line." * 400),
    "a count": lambda n: ("job_status", {"job": "a"}, {"done": 1000 + 37 * n}),
    "a large count": lambda n: ("job_status", {"job": "a"}, {"bytes": 1_600_000_000 + 37 * n}),
    "a share": lambda n: ("job_status", {"job": "a"}, {"progress": n / 21}),
    "a list of ids": lambda n: ("next_batch", {}, [f"a1b2c3d4e{n:02}{at}" for at in range(5)]),
    "searches": lambda n: ("search", {"query": f"{NAMES[n]} phone number"}, f"{NAMES[n]} has the number {n}"),
    "commands": lambda n: ("bash", {"command": f"cat src/{NAMES[n]}.py"}, f"def {NAMES[n]}(): pass"),
    "Chinese": lambda n: ("translate", {"text": "请翻译" + chr(0x4E00 + n) * 3}, "完成" + chr(0x4E50 + n) * 3),
}
STUCK = {
    "the same result": lambda n: ("get_order", {"id": 1000}, {"Status": "Not found"}),
    "a new request id": lambda n: ("get_order", {"id": 1000}, {"error": "Timed out", "request_id": f"req_{n}abc"}),
    "a new time": lambda n: ("get_order", {"id": 1000}, {"error": "Timed out", "at": 1_700_000_000 + n}),
}

def halts(step):
    with start() as run:
        try:
            for n in range(20):
                call(run, *step(n))
        except killcord.Halted:
            return True

same([name for name, step in {**HEALTHY, **STUCK}.items() if halts(step)], list(STUCK))
`;

const LARGE_STATE = `
from langgraph.graph import StateGraph
from killcord.langgraph import guard

def build(policy, turns):
    graph = StateGraph(dict).add_node("work", lambda state: {**state, "rows": [*state["rows"], f"Row {len(state['rows'])}"]})
    graph.set_entry_point("work").add_conditional_edges("work", lambda state: "work" if len(state["rows"]) < turns else "__end__")
    return guard(graph.compile(), policy={"agent": "support", **policy})

for size in (5, 25_000):
    rows = [f"Row {at}" for at in range(size)]
    same(len(build({"rules": [{"allow": "*"}]}, size + 8).invoke({"rows": rows})["rows"]), size + 8)
    for when, refused in (('state.owner.plan == "free"', True), ('state.owner.plan == "paid"', False), ("pii(state)", True)):
        agent = build({"rules": [{"deny": "work", "scope": "node", "when": when}]}, 0)
        try:
            agent.invoke({"rows": rows, "owner": {"plan": "free", "mail": "ann@example.com"}})
            assert not refused, (size, when)
        except killcord.Denied as denial:
            assert refused and denial.cause == "rule", (size, when, denial)
`;

for (const installed of [true, false]) {
  describe(`a Python agent ${installed ? "with" : "without"} Node`, needsPython(), () => {
    it("is judged on its real arguments and results", (t) => play(t, SHARED + RULES, { installed }));
    it("is stopped in a loop, and not while it makes progress", (t) => play(t, SHARED + LOOPS, { installed }));
    it("is judged on its graph's state, of any size", needsPython("langgraph"), (t) =>
      play(t, SHARED + LARGE_STATE, { installed }),
    );
  });
}
