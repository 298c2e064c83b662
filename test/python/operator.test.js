// An operator's commands from Python: on a server from a machine without Node, and on the local ledger.
import assert from "node:assert/strict";
import { it } from "node:test";
import { needsPython, startPython } from "../support/python.js";
import { testServer } from "../support/server.js";
import { policyOf, workplace } from "../support/workplace.js";

const SCRIPT = `
import asyncio, datetime, os, time, killcord
from concurrent.futures import ThreadPoolExecutor

admin = killcord.Operator()
issued = admin.add_key("support", expires="1d")
if "KILLCORD_URL" in os.environ:
    os.environ["KILLCORD_KEY"] = issued["key"]

def attempt(work, *args, **options):
    try:
        return work(*args, **options)
    except (killcord.Denied, killcord.Halted, ValueError) as error:
        return f"{type(error).__name__}: {error}"

def pay(cents, customer="ann"):
    with killcord.run(thread=f"{customer} {cents}", labels={"customer": customer}) as run:
        return run.tool("pay", {"cents": cents}, lambda: "paid")

def reviewed(cents, decide):
    with ThreadPoolExecutor() as pool:
        paying = pool.submit(attempt, pay, cents)
        while not (waiting := admin.reviews()):
            time.sleep(0.02)
        decide(waiting[0]["id"])
        return paying.result(), admin.review(waiting[0]["id"])

result, review = reviewed(600, admin.approve)
assert (result, review["state"]) == ("paid", "used"), review
result, review = reviewed(650, lambda id: admin.approve(id, args={"cents": 5}, by="ada"))
assert (review["editedArgs"], review["by"]) == ({"cents": 5}, "ada"), review
result, review = reviewed(700, lambda id: asyncio.run(admin.areject(id, note="Too much.")))
assert "Too much." in result and review["state"] == "rejected", result

admin.stop("label:customer=ben")
assert attempt(pay, 1, "ben").startswith("Halted") and pay(3) == "paid"
admin.stop("agent:support", reason=RuntimeError("It looks wrong."))
assert "It looks wrong." in attempt(pay, 1)
if "KILLCORD_URL" in os.environ:
    for work, target in (("reset", "agent:support"), ("stop", "all"), ("kill", "all"), ("add_key", "thief")):
        assert attempt(getattr(killcord.Operator(), work), target).startswith("Unavailable"), work
os.environ["KILLCORD_RUN"] = "supervised"
assert "refused inside a supervised run" in attempt(admin.reset, "agent:support")
del os.environ["KILLCORD_RUN"]
assert attempt(pay, 1).startswith("Halted")
asyncio.run(admin.areset("support"))
assert pay(1) == "paid"

assert [latch["level"] for latch in admin.pause("ann 1")["latches"]] == ["pause"]
admin.revoke("support", ["pay"])
assert attempt(pay, 2).startswith("Denied")
admin.grant("support", "pay")
assert pay(2) == "paid"

assert attempt(pay, 40, "cy") == "paid" and attempt(pay, 41, "cy").startswith("Denied")
assert [entry["cause"] for entry in admin.log("cy 41", refused=True, since=datetime.datetime(2020, 1, 1))] == ["budget"]
assert admin.log(since=datetime.datetime(2999, 1, 1)) == [] and len(admin.log(limit=2, since="1h")) == 2
admin.topup("spend", 30, target="agent:support", reason="A big day.")
assert [total["spent"] for total in admin.status()["budgets"]] == [40]
assert pay(42, "cy") == "paid"
assert [latch["level"] for latch in admin.status("ann 1")["latches"]] == ["pause"]

for work in (admin.stop, admin.kill, admin.rollback, admin.status, admin.review, admin.approve, admin.revoke_key):
    assert attempt(work, "nothing-of-the-kind").startswith("ValueError"), work

replaced = admin.rotate_key(issued["id"])
admin.revoke_key(replaced["key"])
assert [key["state"] for key in admin.keys() if key["name"] == "support"] == ["revoked", "expired"]
print("Done.")
`;

for (const where of ["a server, without Node", "the local ledger"]) {
  it(
    `Python watches, stops, resets, tops up, decides reviews and issues keys on ${where}`,
    needsPython(),
    async (t) => {
      const place = workplace(t);
      const rules = [{ allow: "pay" }, { review: "pay", when: "args.cents > 500" }];
      const when = 'labels.customer == "cy"';
      const budgets = [{ id: "spend", tools: "pay", when, sum: "args.cents", limit: 60, per: "agent", then: "deny" }];
      place.write("killcord.json", policyOf({ rules, budgets }));
      const onServer = async () => ({ ...(await (await testServer(t)).envOf("admin")), PATH: "", KILLCORD_BIN: "" });
      const env = where === "the local ledger" ? place.env : await onServer();
      const { stdout, stderr } = await startPython(t, ["-c", SCRIPT], { env, cwd: place.folder }).done;
      assert.equal(stdout, "Done.\n", stderr);
    },
  );
}
