import asyncio
import dataclasses
import decimal
import inspect
import json
import multiprocessing.pool
import os
import pickle
import threading
import uuid
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest

import killcord
from conftest import policy, until
from killcord import Denied, Halted, Predicate, Unavailable
from killcord._wire.connection import Connection


def echo(run, name, args):
    try:
        return run.tool(name, args, lambda: "ran")
    except Denied as denial:
        return denial


def test_a_decorated_function_keeps_its_kind_and_rules_see_its_defaults(operator):
    ran = []

    class Shop:
        @killcord.tool(ignore=["db"])
        def pay(self, db, cents=999, **more):
            ran.append(cents)

    @killcord.tool
    async def fetch(n):
        return n

    @killcord.tool
    def pages(n):
        yield from range(n)

    @killcord.tool
    async def chunks(n):
        yield n

    async def awaited():
        return [await fetch(1), [chunk async for chunk in chunks(2)]]

    assert inspect.iscoroutinefunction(fetch) and inspect.isgeneratorfunction(pages)
    assert inspect.isasyncgenfunction(chunks) and list(inspect.signature(pages).parameters) == ["n"]
    rules = [{"allow": "pay", "when": "args.cents < 500 && args.to == 'ann'"}, {"allow": "*s"}, {"allow": "fetch"}]
    with killcord.run(policy=policy(*rules)):
        Shop().pay(object(), 100, to="ann")
        with pytest.raises(Denied, match="Refused by killcord"):
            Shop().pay(object(), to="ann")
        assert list(pages(2)) == [0, 1]
        assert asyncio.run(awaited()) == [1, [2]]
    assert ran == [100]
    assert operator.actions("tool") == ["allow pay", "deny pay", "allow pages", "allow fetch", "allow chunks"]


def test_a_call_outside_any_run_is_a_run_under_the_folders_policy(folder, operator):
    wipe = killcord.tool(name="wipe")(lambda: pytest.fail("it ran"))
    with pytest.raises(ValueError, match=r"There is no killcord\.yaml"):
        wipe()
    (folder / "killcord.yaml").write_text("agent: support\nrules:\n  - allow: read\n", encoding="utf-16")
    with pytest.raises(Denied):
        wipe()
    assert operator.states() == ["blocked"]


def test_bad_input_names_its_place(folder):
    (folder / "p.yaml").write_text("rules:\n  - alow: read\n")
    for options, message in [
        ({"policy": folder / "p.yaml"}, r"p\.yaml:2"),
        ({"policy": {"rules": [{"allow": "a", "when": "args.("}]}}, r"policy\.rules\[0\]\.when"),
        ({"policy": policy(), "labels": {"user": ["ann"]}}, 'label "user"'),
        ({"policy": policy(), "thread": ""}, "thread must be"),
        ({"policy": policy(ledger="server")}, "KILLCORD_URL is not set"),
    ]:
        with pytest.raises(ValueError, match=message), killcord.run(**options):
            pytest.fail("it started")


def test_a_key_without_its_server_is_refused(monkeypatch):
    monkeypatch.setenv("KILLCORD_KEY", "k")
    with pytest.raises(ValueError, match="KILLCORD_URL must name"), killcord.run(policy=policy()):
        pytest.fail("it started")


def test_an_answer_that_this_package_does_not_know_is_no_permission(monkeypatch):
    request = Connection.request

    async def ask_a_later_killcord(connection, io, message, on_question=None):
        return {"kind": "defer"} if message["op"] == "admit" else await request(connection, io, message, on_question)

    monkeypatch.setattr(Connection, "request", ask_a_later_killcord)
    with killcord.run(policy=policy()) as run, pytest.raises(Unavailable, match=r"defer.*Upgrade"):
        run.tool("pay", {}, lambda: pytest.fail("it ran"))


def test_values_that_differ_are_different_effects():
    @dataclasses.dataclass
    class Order:
        id: int

    values = [2**63, 2**63 + 1, Order(1), Order(2), b"\xff", b"\xfe", {1, 2}, {1, 3}, Path("a"), float("nan"), "\ud800"]
    values += [decimal.Decimal("0.10000000000000000001"), decimal.Decimal("0.1")]
    ran = []
    with killcord.run(policy=policy(effects=["pay"], loops="off")) as run:
        for value in values * 2:
            run.tool("pay", {"value": value}, lambda value=value: ran.append(value))
        assert "This is a repeat" in run.notes()[0]
    assert ran == values


def test_what_cannot_be_read_does_not_run():
    circular = []
    circular.append(circular)
    with killcord.run(policy=policy()) as run:
        for args in (object(), circular, {1: "a", "1": "b"}, "x" * (33 << 20)):
            assert isinstance(echo(run, "pay", {"args": args}), Unavailable)
        assert len(run.tool("read", {}, lambda: "x" * (33 << 20))) == 33 << 20
        assert run.tool("read", {}, lambda: circular) is circular
        with pytest.raises(TypeError, match="async form"):
            run.tool("read", {}, lambda: asyncio.sleep(0))


def test_inside_follows_links_as_they_stand_now(folder):
    (folder / "src").mkdir()
    with killcord.run(policy=policy({"allow": "write", "when": "inside(args.path, 'src')"})) as run:
        assert echo(run, "write", {"path": "src/out/new.txt"}) == "ran"
        (folder / "src/out").symlink_to(folder)
        (folder / "src/loop").symlink_to("loop")
        for path in ("src/out/new.txt", "src/../new.txt", "src/loop/a", "~/a"):
            assert isinstance(echo(run, "write", {"path": path}), Denied), path


def test_a_stop_cancels_an_awaited_call_and_leaves_its_effect_unknown(operator):
    async def send():
        await asyncio.to_thread(operator, "stop", "all", {"reason": "looks wrong"})
        await asyncio.Event().wait()

    async def main():
        async with killcord.run(policy=policy(effects=["send"])) as run:
            await run.atool("send", {}, send)

    with pytest.raises(Halted, match="looks wrong") as raised:
        asyncio.run(main())
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.cause, copy.level, copy.target) == ("operator", "stop", "all")
    assert [effect["state"] for effect in operator("effects")] == ["unknown"]
    assert operator.states() == ["halted"]
    with pytest.raises(Halted), killcord.run(policy=policy()):
        pytest.fail("it started")


def test_a_blocking_call_hears_of_a_stop_and_a_loop_that_swallows_it_is_cut(operator):
    with pytest.raises(Halted), killcord.run(policy=policy()) as run:
        assert run.tool("wait", {}, lambda: operator("stop", "all") and run.stopped.wait(30))
        for _ in range(1000):
            try:
                run.tool("pay", {}, lambda: pytest.fail("it ran"))
            except Exception:
                continue
        pytest.fail("the loop went on")


def test_a_caller_that_gives_up_on_a_review_spends_no_approval(operator):
    async def main():
        async with killcord.run(policy=policy({"review": "pay"})) as run:
            waiting = asyncio.create_task(run.atool("pay", {}, lambda: pytest.fail("it ran")))
            [review] = await asyncio.to_thread(until, lambda: operator("reviews"))
            waiting.cancel()
            await asyncio.wait([waiting])
            await run.anotes()
            operator("approve", review["id"])
            return await run.atool("pay", {}, lambda: asyncio.sleep(0, "paid"))

    assert asyncio.run(main()) == "paid"


def test_a_decorated_tool_runs_with_a_reviewers_edit_and_a_closure_never_runs_the_original(operator):
    pay = killcord.tool(name="pay")(lambda cents, /, to="ann", **more: (cents, to, more))

    def approving(args):
        return pool.submit(lambda: operator("approve", until(lambda: operator("reviews"))[0]["id"], {"args": args}))

    with ThreadPoolExecutor(1) as pool, killcord.run(policy=policy({"review": "pay"})) as run:
        approving({"cents": 60, "to": "bob", "memo": "part"})
        assert pay(600, memo="all") == (60, "bob", {"memo": "part"})
        assert "edited arguments" in run.notes()[0]
        approving({"cents": 70})
        with pytest.raises(Denied, match=r'exactly these arguments: \{"cents":70\}'):
            run.tool("pay", {"cents": 700}, lambda: pytest.fail("it ran"))


def test_threads_and_child_runs_stay_inside_the_run():
    pay = killcord.tool(name="pay")(lambda n: n)
    capped = policy(budgets=[{"calls": 10, "per": "run", "then": "deny"}])
    with ThreadPoolExecutor(8) as pool, killcord.run(policy=capped) as run:
        thread = threading.Thread(target=pay, args=(-1,))
        thread.start()
        thread.join()
        with killcord.run(policy=policy()) as child:
            pay(-2)
            assert killcord.current_run().id == child.id != run.id
        futures = [pool.submit(pay, n) for n in range(30)]
        assert sum(future.exception() is None for future in futures) == 8
    assert killcord.current_run() is None


def test_a_child_run_names_the_step_that_started_it(operator):
    def research():
        with killcord.run(policy=policy()) as child:
            return child.id

    with killcord.run(policy=policy()) as run:
        child = run.tool("research", {}, research)
    [step] = operator("ledger.timeline", {"run": run.id})["steps"]
    assert operator("ledger.runs", {"id": child})[0]["details"]["parentStep"] == step["id"]


def test_a_forked_child_draws_on_its_parents_run(operator):
    with killcord.run(policy=policy(budgets=[{"calls": 3, "per": "run", "then": "deny"}])) as run:
        assert echo(run, "pay", {"n": 0}) == "ran"
        if (child := os.fork()) == 0:
            os._exit(0 if [echo(run, "pay", {"n": n}) for n in (1, 2)] == ["ran", "ran"] else 1)
        assert os.waitpid(child, 0)[1] == 0
        assert echo(run, "pay", {"n": 3}).cause == "budget"
    assert operator.states() == ["completed"]


@killcord.tool(name="pay")
def pay_in_a_worker(n):
    return killcord.current_run().id


def run_here(_):
    return (run := killcord.current_run()) and run.id


@pytest.mark.parametrize(
    "make",
    [
        lambda: multiprocessing.pool.ThreadPool(1),
        lambda: multiprocessing.get_context("fork").Pool(1),
        lambda: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")),
    ],
    ids=["threads", "forked", "spawned"],
)
def test_a_pools_job_belongs_to_the_run_that_gave_it_and_not_to_the_one_that_started_the_worker(make, operator):
    capped = policy(budgets=[{"calls": 2, "per": "run", "then": "deny"}])
    with pytest.raises(Halted), killcord.run(policy=capped) as first:
        pool = make()
        assert list(pool.map(pay_in_a_worker, [1])) == [first.id]
        operator("stop", f"run:{first.id}")
        list(pool.map(pay_in_a_worker, [2]))
    with pool:
        with killcord.run(policy=capped) as second:
            assert list(pool.map(pay_in_a_worker, [3, 4])) == [second.id] * 2
            with pytest.raises(Denied):
                pay_in_a_worker(5)
        assert list(pool.map(run_here, [6])) == [None]
    assert operator.states() == ["halted", "completed"]


def test_a_policy_pushed_in_mid_run_holds_at_the_very_next_action(operator, folder):
    (folder / "freeze.yaml").write_text("rules: [{deny: pay, id: frozen, when: args.n > 1}, {mask: read}]")
    with killcord.run(policy=policy()) as run:
        assert echo(run, "pay", {"n": 2}) == "ran"
        operator("push", str(folder / "freeze.yaml"), {"for": "all", "mandatory": True})
        assert "ann@" not in run.tool("read", {}, lambda: "ann@example.com")
        assert "frozen" in echo(run, "pay", {"n": 3}).rule
        assert echo(run, "pay", {"n": 1}) == "ran"


def test_the_apps_redactor_rewrites_all_that_is_captured_and_its_failure_drops_the_value(operator):
    def redact(text, key):
        assert "sk-" not in text, "credentials are taken out first"
        return {"boom": None}.get(text, "#" if key == "card" else text.replace("Ann", "X"))

    with killcord.run(policy=policy(capture=True), redact=redact) as run, run.span("chain", "plan", "For Ann") as span:
        args = {"card": 4111, "Ann": ["to Ann"], "api_key": "sk-1"}
        assert run.tool("pay", args, lambda: "Paid Ann.") == "Paid Ann."
        run.tool("read", {"a": "Ann", "b": "boom"}, lambda: "fine")
        span.output = "Ann is paid."

    def ended():
        steps = operator("ledger.timeline", {"run": run.id, "content": True})["steps"]
        return sum("status" in step for step in steps) == 3 and steps

    assert {step["name"]: [step["input"].get("value"), step["output"].get("value")] for step in until(ended)} == {
        "plan": ["For X", "X is paid."],
        "pay": [{"card": "#", "X": ["to X"], "api_key": "[redacted]"}, "Paid X."],
        "read": [None, "fine"],
    }


def test_a_model_call_is_reserved_and_then_charged_what_it_reports(operator):
    def ask(call):
        call.used(input_tokens=40, output_tokens=10)
        return call.output_tokens

    with pytest.raises(Halted), killcord.run(policy=policy(budgets=[{"tokens": 250}])) as run:
        for _ in range(5):
            assert run.model("gpt-4o", ask, input_tokens=100, output_tokens=100) == 100
    assert operator.tokens() == 100


def test_from_user_knows_only_what_was_heard():
    with killcord.run(policy=policy({"allow": "pay", "when": "from_user(args.to)"})) as run:
        run.hear("Pay ann, please.")
        assert echo(run, "pay", {"to": "ann"}) == "ran"
        assert isinstance(echo(run, "pay", {"to": "eve"}), Denied)


def test_only_true_from_a_predicate_allows():
    answers = {"yes": True, "no": False, "truthy": 1}

    async def check(action):
        assert (action.name, action.agent, action.labels) == ("pay", "support", {"user": "ann"})
        return answers[action.args["answer"]]

    options = {"predicates": {"ok": Predicate(version=2, description="", check=check)}, "labels": {"user": "ann"}}
    with killcord.run(policy=policy({"allow": "pay", "predicate": "ok@2"}), **options) as run:
        results = [echo(run, "pay", {"answer": answer}) for answer in ("yes", "no", "truthy", "secret")]
    assert [type(result) for result in results] == [str, Denied, Denied, Unavailable]
    assert "secret" not in str(results[3])
    with killcord.run(policy=policy({"allow": "pay", "predicate": "ok@3"}), **options) as run:
        assert isinstance(echo(run, "pay", {"answer": "yes"}), Unavailable)


def test_a_result_is_masked_in_its_own_type_or_withheld():
    @dataclasses.dataclass(frozen=True)
    class Customer:
        email: str
        folder: Path

    def fail():
        raise LookupError("No ann@example.com")

    rules = [
        {"allow": "*"},
        {"mask": "read", "kinds": ["email"]},
        {"deny": "dump", "on": "result", "when": "pii(result)"},
    ]
    with killcord.run(policy=policy(*rules)) as run:
        [customer] = run.tool("read", {}, lambda: [Customer("ann@example.com", Path("a"))])
        assert "ann@" not in customer.email and customer.folder == Path("a")
        with pytest.raises(RuntimeError, match=r"^No (?!ann@)"):
            run.tool("read", {"n": 2}, fail)
        with pytest.raises(Denied):
            run.tool("dump", {}, lambda: {"email": "ann@example.com"})


def test_spans_nest_with_actions_and_hold_content_only_if_captured(operator):
    def timeline(**more):
        with killcord.run(policy=policy(**more)) as run, run.span("chain", "plan", "a secret plan") as span:
            span.output = run.tool("read", {}, lambda: "ok")
        return until(lambda: len(steps := operator("ledger.timeline", {"run": run.id})["steps"]) == 2 and steps)

    steps = {step["name"]: step for step in timeline()}
    assert steps["read"]["parent"] == steps["plan"]["id"]
    assert steps["plan"]["input"]["mark"] == "disabled"
    assert '"captured"' in json.dumps(timeline(capture=True))


def test_a_ledger_in_memory_is_fresh_and_deaf(operator, monkeypatch):
    operator("stop", "all")
    monkeypatch.setenv("KILLCORD_URL", "not a url")
    for _ in range(2):
        with killcord.run(policy=policy(budgets=[{"calls": 1, "per": "agent"}]), ledger="memory") as run:
            assert echo(run, "pay", {}) == "ran"


@pytest.mark.parametrize(
    ("url", "key", "message"),
    [
        ("ftp://a", "k", "server's address"),
        ("http://killcord.invalid", "k", "unencrypted"),
        ("http://[::1]", "", "KEY"),
    ],
)
def test_a_wrong_server_setting_is_refused_before_any_connection(monkeypatch, url, key, message):
    monkeypatch.setenv("KILLCORD_URL", url)
    monkeypatch.setenv("KILLCORD_KEY", key)
    with pytest.raises(ValueError, match=message), killcord.run(policy=policy()):
        pytest.fail("it started")


def test_the_mode_of_a_policy_pushed_in_mid_run_decides_what_becomes_of_an_unreadable_result(operator, folder):
    ring = []
    ring.append(ring)

    def push(mode, name):
        (folder / f"{name}.yaml").write_text(f"{{mode: {mode}, rules: [{{deny: look, when: pii(result)}}]}}")
        operator("push", str(folder / f"{name}.yaml"), {"for": "all", "mandatory": True})

    with killcord.run(policy=policy(loops="off")) as run:
        push("observe", "trial")
        assert run.tool("look", {}, lambda: ring) is ring
    with killcord.run(policy=policy(mode="observe")) as run:
        push("enforce", "binding")
        with pytest.raises(Unavailable, match="its result cannot be judged"):
            run.tool("look", {}, lambda: ring)


@dataclasses.dataclass
class Conversation:
    turns: int = 0


@pytest.mark.parametrize("thread", ["", object(), Conversation(), {"id": "t1"}, lambda: "t1"])
def test_a_thread_is_an_id_and_not_an_object_whose_text_changes(thread):
    with pytest.raises(ValueError, match="thread must be"), killcord.run(policy=policy(), thread=thread):
        pass


def test_an_id_may_be_a_number_or_a_uuid_and_labels_and_switches_must_be_what_they_say():
    for thread in (7, uuid.uuid4()):
        with killcord.run(policy=policy(), thread=thread) as run:
            assert run.thread == str(thread)
            with pytest.raises(TypeError, match="True or False"):
                run.hear("Go.", fresh="false")
    with pytest.raises(ValueError, match="labels must be"), killcord.run(policy=policy(), labels=asyncio.sleep(0)):
        pass


def test_an_hours_cache_write_is_charged_at_its_own_price(operator):
    def cost(**split):
        def ask(call):
            call.used(input_tokens=10_000, output_tokens=0, cache_write_tokens=10_000, **split)

        with killcord.run(policy=policy(budgets=[{"usd": 5}])) as run:
            run.model("claude-sonnet-4-5", ask, input_tokens=10_000, output_tokens=0)
        return operator("ledger.runs", {})[0]["usd"]

    assert [cost(), cost(long_cache_write_tokens=10_000)] == [37_500, 60_000]
