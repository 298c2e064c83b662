import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../../support/until.js";
import { APIS, HELLO, rig, step, user, WAYS } from "./rig.js";

const MAIL = "ann@corp.test";
const policyOf = (...rules) => ({
  rules: [{ allow: "*" }, ...rules],
  loops: "off",
  budgets: [{ id: "t", tokens: 1e7 }],
});

test("an answer is masked, refused or left alone before a byte of it reaches the client", async (t) => {
  const policy = policyOf(
    { mask: "*", scope: "model" },
    { deny: "*", scope: "model", when: 'result.contains("plan")' },
  );
  let text;
  const clients = await rig(t, { policy, script: () => ({ text, calls: [{ name: "look", args: { to: "x" } }] }) });
  for (const [way, api, stream] of WAYS) {
    for (const [said, heard] of [
      [`Write to ${MAIL} today`, /^Write to \[email\] today$/],
      ["The secret plan", /^Refused by killcord: The answer of test-model is withheld/],
      ["All is well", /^All is well$/],
    ]) {
      text = said;
      const reply = await api.ask(clients, HELLO, stream);
      assert.match(reply.text, heard, way);
      assert.deepEqual(reply.calls[0].args, { to: "x" });
      const raw = await (await clients.post(api.path, { ...api.body(HELLO), stream })).text();
      assert.doesNotMatch(raw, /corp|secret/, way);
    }
  }
  const { billed } = clients.upstream;
  assert.equal((await clients.total("t")).spent, billed.input + billed.output);
});

test("a tool's result is masked or withheld in every request that carries it", async (t) => {
  const policy = policyOf({ mask: "look" }, { deny: "vault", on: "result" });
  const calls = [
    { name: "look", args: {} },
    { name: "vault", args: {} },
    { name: "other", args: {} },
  ];
  const clients = await rig(t, { policy, script: () => ({ calls }) });
  const results = { look: MAIL, vault: "gold", other: "bob@corp.test" };
  for (const [way, api] of Object.entries(APIS)) {
    const history = [user("Hello")];
    for (const _ of [1, 2, 3]) await step(api, clients, history, { result: ({ name }) => results[name] });
    const { text } = clients.upstream.requests.at(-1);
    assert.doesNotMatch(text, /ann@|gold/, way);
    assert.deepEqual(
      [/\[email\]/g, /result of vault is withheld/g, /bob@/g].map((part) => text.match(part).length),
      [2, 2, 2],
    );
  }
});

test("a result is reviewed once, though it is sent again, and one of an unknown call is withheld", async (t) => {
  const policy = policyOf({ review: "look", when: "pii(result)" });
  const clients = await rig(t, { policy, script: [{ calls: [{ name: "look", args: {} }] }, { text: "Done." }] });
  const { ledger } = clients.gate;
  const [{ id: previous_response_id, calls }] = [await APIS.responses.ask(clients, HELLO)];
  const send = (id) => APIS.responses.ask(clients, [APIS.responses.result(id, MAIL)], false, { previous_response_id });
  const pending = send(calls[0].id);
  const { id } = await until("a review opens", async () => (await ledger.reviews({}))[0]);
  assert.equal(clients.upstream.requests.length, 1);
  await ledger.decide({ id, approve: true, by: "test" });
  await pending;
  await send(calls[0].id);
  await send("call_unheard_of");
  assert.deepEqual(
    clients.upstream.requests.slice(1).map(({ text }) => text.includes(MAIL)),
    [true, true, false],
  );
});

test("a request whose results the gateway would never see is refused", async (t) => {
  const { post, upstream } = await rig(t, { policy: policyOf({ mask: "*", scope: ["tool", "model"] }) });
  for (const extra of [{ tools: [{ type: "web_search" }] }, { audio: { voice: "alloy" } }]) {
    const response = await post(APIS.responses.path, { ...APIS.responses.body(HELLO), ...extra });
    assert.match(await response.text(), /cannot be held back here/);
  }
  assert.equal(upstream.requests.length, 0);
});

test("a mask that is published between two requests holds for the second, and a rule that observes hides nothing", async (t) => {
  const clients = await rig(t, { policy: policyOf(), script: () => ({ calls: [{ name: "look", args: {} }] }) });
  const publish = (text) => clients.gate.ledger.publish({ name: "hide", text, by: "test" });
  const sent = () => clients.upstream.requests.at(-1).text;
  await publish("{ mode: observe, rules: [{ deny: look, on: result }] }");
  await clients.gate.ledger.assign({ policies: [{ policy: "hide" }], by: "test" });
  const history = [user("Hello")];
  await step(APIS.chat, clients, history, { result: () => MAIL });
  await APIS.responses.ask(clients, [APIS.responses.result("unknown", MAIL)]);
  assert.match(sent(), /ann@/);

  await publish("rules: [{ mask: look }]");
  await APIS.chat.ask(clients, history);
  assert.match(sent(), /\[email\]/);
  assert.doesNotMatch(sent(), /ann@/);
});
