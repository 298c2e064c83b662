// A Python agent with each killcord that can be its nearest: a private one, a supervisor and a server.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { describe, it } from "node:test";
import { createServer } from "node:tls";
import { Halted } from "killcord";
import { Webhook } from "standardwebhooks";
import { findProgram, identify, isAlive, openLedger, thisSystem } from "../support/internals.js";
import { killcord } from "../support/processes.js";
import { startProviders } from "../support/providers.js";
import { needsPython, PACKAGE, PYTHON, pythonEnv, startPython } from "../support/python.js";
import { receiver } from "../support/receiver.js";
import { needsBubblewrap } from "../support/sandboxed.js";
import { testServer } from "../support/server.js";
import { until } from "../support/until.js";
import { REAL_KEY } from "../support/upstream.js";
import { policyOf, workplace } from "../support/workplace.js";

/** Makes the call that each line of input names, and prints what came of it. `hold` waits for a line in mid-call. */
const PUPPET = `
import json, os, sys, killcord

def tell(error):
    print("Unavailable" if isinstance(error, killcord.Unavailable) else type(error).__name__, error.reason)

def body(name):
    if name == "wait":
        print("waiting")
        return run.stopped.wait(100) and "woken"
    if name == "hold":
        print("holding")
        input()
    return "ran"

try:
    with killcord.run(thread="t1") as run:
        assert os.get_blocking(2)
        print("started")
        for name, args in map(json.loads, sys.stdin):
            try:
                print(run.tool(name, args, lambda: body(name)))
            except killcord.Denied as denial:
                tell(denial)
except (killcord.Halted, killcord.Denied) as error:
    tell(error)
`;

function puppet(t, place, env = place.env) {
  const started = startPython(t, ["-c", PUPPET], { env, cwd: place.folder });
  let read = 0;
  async function line(said) {
    if (said) started.child.stdin.write(`${JSON.stringify(said)}\n`);
    const lines = () => started.output.stdout.split("\n").slice(0, -1);
    await until("Python answers", () => lines().length > read || started.child.stdout.readableEnded);
    return lines()[read++] ?? assert.fail(started.output.stderr);
  }
  return { ...started, line, call: (name, args = {}) => line([name, args]) };
}

function shop(t, fields) {
  const place = workplace(t);
  place.write("killcord.json", policyOf(fields));
  return place;
}

/** A machine with a server's address, and no Node. */
const remote = async (server, who = "agent:support") => ({ ...(await server.envOf(who)), PATH: "", KILLCORD_BIN: "" });

describe("a Python agent's private killcord", needsPython(), () => {
  it("shares one budget and one stop with a TypeScript agent", async (t) => {
    const place = shop(t, {
      budgets: [{ id: "cents", tools: "pay", sum: "args.cents", limit: 1000, per: "all", then: "deny" }],
    });
    const cord = await place.open(join(place.folder, "killcord.json"));
    const python = puppet(t, place);
    await python.line();
    const typescript = cord.run(async (run) => {
      const pay = (cents) => run.tool("pay", { cents }, () => "ran").catch((error) => error.cause);
      assert.deepEqual([await pay(400), await python.call("pay", { cents: 400 })], ["ran", "ran"]);
      assert.equal(await pay(300), "budget");
      assert.match(await python.call("pay", { cents: 300 }), /^Denied/);
      assert.equal(await python.call("wait"), "waiting");
      assert.match(await place.ok("stop", "all"), /2 live runs/);
      await run.tool("pay", { cents: 1 }, () => assert.fail("it ran"));
    });
    await assert.rejects(typescript, Halted);
    assert.equal(await python.line(), "woken");
    assert.match(await python.call("pay", { cents: 1 }), /^Halted/);
  });

  it("is started again if it dies, and ends when its agent is killed", {
    skip: process.platform !== "linux",
  }, async (t) => {
    const place = shop(t, { effects: ["hold"] });
    const python = puppet(t, place);
    const { pid } = python.child;
    const children = () => thisSystem.list().flatMap((entry) => (entry.parent === pid ? identify(entry.pid) : []));
    await python.line();
    assert.equal(await python.call("hold"), "holding");
    process.kill(children()[0].pid, "SIGKILL");
    assert.equal(await python.line("go on"), "ran");
    await until("the outcome is recorded", async () => (await place.ok("effects", "--json"))[0].state === "done");

    const started = children();
    assert.equal(started.length, 1);
    python.child.kill("SIGKILL");
    await until("the private killcord has ended", () => !isAlive(started[0]));
  });

  it("lets killcord kill end the Python process by its pid, and not by its thread", async (t) => {
    const place = shop(t);
    const python = puppet(t, place);
    await python.line();
    assert.equal(await python.call("hold"), "holding");
    assert.match(await place.ok("kill", "thread:t1"), /never asked for supervision/);
    await place.ok("kill", `pid:${python.child.pid}`, "--grace", "1s");
    assert.match((await python.done).signal, /^SIG(TERM|KILL)$/);
  });

  it("says what to install when there is none", async (t) => {
    const place = shop(t);
    const python = puppet(t, place, { ...place.env, PATH: "", KILLCORD_BIN: "" });
    assert.match(await python.line(), /^Unavailable .*Node\.js.*npm install -g killcord.*KILLCORD_URL/);
  });
});

describe("a Python agent on a server", needsPython(), () => {
  it("is judged by its own disk and never the server's", async (t) => {
    const place = shop(t, { rules: [{ allow: "write", when: 'inside(args.path, "src")' }] });
    const server = await testServer(t);
    await server.ledger.mandate({
      ...{ name: "fence", mandatory: "all", by: "ada" },
      text: "rules: [{ deny: write, when: \"inside(args.path, 'src/vendor')\" }]",
    });
    // The server shares this disk, so the agent is given one of its own by a link that only it is told of.
    const disguise = `import os; real = os.path.realpath
os.path.realpath = lambda path, **options: real(path.replace("/src/out", "/elsewhere"), **options)\n`;
    mkdirSync(join(place.folder, "site"));
    mkdirSync(join(place.folder, "src"));
    symlinkSync(place.folder, join(place.folder, "src/up"));
    place.write("site/sitecustomize.py", disguise);
    const env = await remote(server);
    const python = puppet(t, place, {
      ...env,
      PYTHONPATH: `${pythonEnv({}).PYTHONPATH}:${join(place.folder, "site")}`,
    });
    await python.line();
    assert.equal(await python.call("write", { path: "src/a.txt" }), "ran");
    for (const path of ["src/out/a.txt", "src/up/a.txt", "src/vendor/a.txt"]) {
      assert.match(await python.call("write", { path }), /^Denied/, path);
    }
  });

  it("is refused while the server stays away, settles what it owed, and hears a stop once it is back", async (t) => {
    const place = shop(t, { effects: ["hold"] });
    const server = await testServer(t);
    const python = puppet(t, place, { ...(await remote(server)), KILLCORD_LEDGER_WAIT: "0" });
    await python.line();
    assert.equal(await python.call("hold"), "holding");
    await server.stop();
    assert.equal(await python.line("go on"), "ran");
    assert.match(await python.call("pay"), /^Unavailable The server at http:/);
    await server.restart();
    assert.equal(await python.call("hold"), "ran");
    assert.equal(await python.call("wait"), "waiting");
    await server.restart();
    await server.ok("operator", "POST", "ledger/latch", { target: "all", level: "stop" });
    assert.equal(await python.line(), "woken");
    assert.match(await python.call("pay"), /^Halted/);
    await python.done;
    const runs = await server.ledger.runs({});
    assert.deepEqual(
      runs.map(({ state, process }) => [state, process.pid]),
      [["halted", python.child.pid]],
    );
  });

  it("speaks TLS through a proxy, and only to a certificate that it trusts", {
    skip: !findProgram("openssl", process.env) && "openssl is not installed",
  }, async (t) => {
    const place = shop(t);
    const server = await testServer(t);
    const pem = join(place.folder, "proxy.pem");
    const flags =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proxy -addext subjectAltName=IP:127.0.0.1";
    execFileSync("openssl", [...flags.split(" "), "-keyout", pem, "-out", pem], { stdio: "ignore" });
    const proxy = createServer({ key: readFileSync(pem), cert: readFileSync(pem) }, (outer) =>
      pipeline(outer, connect(new URL(server.url).port, "127.0.0.1"), outer, () => {}),
    );
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    t.after(() => proxy.close());
    const env = { ...(await remote(server)), KILLCORD_URL: `https://127.0.0.1:${proxy.address().port}` };
    assert.match(await puppet(t, place, env).line(), /^Unavailable .*certificate/);
    const python = puppet(t, place, { ...env, SSL_CERT_FILE: pem });
    await python.line();
    assert.equal(await python.call("pay", { note: "long ".repeat(1_000_000) }), "ran");
  });

  it("goes on without the server if its policy only observes", async (t) => {
    const server = await testServer(t);
    const python = puppet(t, shop(t, { mode: "observe" }), await remote(server));
    await python.line();
    await server.stop();
    assert.equal(await python.call("pay"), "ran");
    await until("it warns", () => /only observes/.test(python.output.stderr));
  });

  it("needs its own agent's key, and loses the gate with it", async (t) => {
    const place = shop(t);
    const server = await testServer(t);
    const first = async (env) => puppet(t, place, env).line();
    assert.match(await first({ ...(await remote(server)), KILLCORD_KEY: "kca_wrong" }), /key is unknown/);
    assert.match(await first(await remote(server, "admin")), /needs an agent's key/);
    assert.match(await first(await remote(server, "agent:billing")), /acts for the agent "billing" alone/);
    assert.deepEqual(await server.ledger.runs({}), []);

    const python = puppet(t, place, await remote(server));
    await python.line();
    const { code, stderr } = await server.cli("admin", "keys", "revoke", "support");
    assert.equal(code, 0, stderr);
    assert.match(await python.call("pay"), /^(Unavailable|Halted) .*revoked/);
  });
});

it("a server still answers a request that offers another upgrade", async (t) => {
  const { url } = await testServer(t);
  const headers = { connection: "Upgrade, HTTP2-Settings", upgrade: "h2c", "http2-settings": "" };
  const [response] = await once(request(`${url}/health`, { headers, agent: false }).end(), "response");
  assert.equal(response.resume().statusCode, 200);
});

describe("a Python agent under killcord run", () => {
  const supervise = (t, place, flags, source, env, python = PYTHON) =>
    killcord(t, ["run", "--no-snapshot", ...flags, "--", python, "-c", source], {
      env: pythonEnv({ ...place.env, ...env, KILLCORD_BIN: "/no/private/killcord" }),
      cwd: place.folder,
    });

  it("is ended if it catches Halted and starts again", needsPython(), async (t) => {
    const place = shop(t, { budgets: [{ calls: 1, per: "agent" }] });
    const source = `
import time, killcord
for job in range(1000):
    try:
        with killcord.run(thread=f"job {job}") as run:
            run.tool("pay", {"job": job}, lambda: print("paid"))
    except killcord.Halted:
        time.sleep(0.05)
`;
    const { code, stdout, stderr } = await supervise(t, place, [], source);
    assert.deepEqual([code, stdout], [3, "paid\n"], stderr);
    assert.match(stderr, /kept starting again/);
  });

  it(
    "is a child of the supervised run, and its model calls are charged once",
    needsPython("httpx", "requests", "aiohttp"),
    async (t) => {
      const place = shop(t, { budgets: [{ tokens: 10_000, per: "agent" }] });
      const upstream = await startProviders(t, Array(4).fill({ text: "Hello.", usage: { input: 70, output: 30 } }));
      const source = `
import asyncio, json, os, urllib.request, aiohttp, httpx, requests, killcord

url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
hard_coded = "https://api.openai.com/v1/chat/completions"
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}

async def by_aiohttp(body):
    async with aiohttp.request("POST", url, json=body, headers=headers) as response:
        return await response.json()

def ask(post, call):
    messages = [{"role": "user", "content": "Hi " + os.urandom(4).hex()}]
    usage = post({"model": "gpt-4o", "max_tokens": call.output_tokens, "messages": messages})["usage"]
    call.used(input_tokens=usage["prompt_tokens"], output_tokens=usage["completion_tokens"])

with killcord.run() as run:
    for post in (
        lambda body: httpx.post(hard_coded, json=body, headers=headers).json(),
        lambda body: requests.post(hard_coded, json=body, headers=headers).json(),
        lambda body: json.load(urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))),
        lambda body: asyncio.run(by_aiohttp(body)),
    ):
        run.model("gpt-4o", lambda call: ask(post, call), input_tokens=100, output_tokens=50)
`;
      const { code, stderr } = await supervise(t, place, [], source, { ...upstream.env, OPENAI_API_KEY: REAL_KEY });
      assert.equal(code, 0, stderr);
      const ledger = await openLedger({ env: place.env });
      t.after(() => ledger.close());
      const [child, supervised] = await ledger.runs({});
      assert.deepEqual([child.door, child.parent, child.state], ["python", supervised.id, "completed"]);
      assert.deepEqual(
        (await ledger.totals({})).map(({ spent }) => spent),
        [400],
      );
    },
  );

  it("reaches the supervisor from inside a sandbox, and keeps a blocking stderr when a socket closes", {
    skip: needsPython().skip || needsBubblewrap.skip,
  }, async (t) => {
    const place = shop(t, { rules: [{ allow: "read" }] });
    cpSync(join(PACKAGE, "src/killcord"), join(place.folder, "killcord"), { recursive: true });
    const source = `
import os, urllib.request, killcord
try:
    urllib.request.urlopen("http://" + os.environ["KILLCORD_GATE"].partition("@")[2])
except OSError:
    pass
with killcord.run() as run:
    print(run.tool("read", {}, lambda: "ran"), os.get_blocking(2))
    run.tool("wipe", {}, lambda: print("wiped"))
`;
    const { stdout, stderr } = await supervise(t, place, ["--sandbox"], source, {}, realpathSync(PYTHON));
    assert.equal(stdout, "ran True\n", stderr);
    assert.match(stderr, /killcord.Denied: Refused by killcord/);
  });
});

describe("a Python agent's alerts, under a server", needsPython(), () => {
  it("are posted by the agent, signed and tried again, up to the end of its last run", async (t) => {
    const hook = await receiver(t, (_, count) => (count === 1 ? 503 : 200));
    const collector = await receiver(t);
    const alerts = [{ url: "$HOOK", secret: "$SECRET", on: ["stop", "end"] }];
    const place = shop(t, { alerts, otel: { url: collector.url } });
    const server = await testServer(t);
    Object.assign(server.env, { HOOK: `${collector.url}/the-servers-own` });
    const secret = `whsec_${Buffer.from("the agent's secret").toString("base64")}`;
    const python = puppet(t, place, { ...(await remote(server)), HOOK: `${hook.url}/in?from=python`, SECRET: secret });
    await python.line();
    await server.ledger.latch({ target: "agent:support", level: "stop", by: "ada" });
    await until("the stop is told", () => hook.got.length === 2);
    python.child.stdin.end();
    await python.done;

    const told = hook.got.map(({ body, headers }) => new Webhook(secret).verify(body, headers).type);
    assert.deepEqual(told, ["stop", "stop", "end"]);
    assert.deepEqual([hook.got[0].path, collector.got], ["/in?from=python", []]);
    assert.match(python.output.stderr, /answered with status 503/);
  });
});
