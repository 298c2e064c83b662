// A real Postgres of the test's own: a new cluster in a temporary folder, on loopback.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import pg from "pg";
import { removeScratch } from "./internals.js";
import { reservePort } from "./ports.js";
import { until } from "./until.js";

const DEBIAN = "/usr/lib/postgresql";
const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : [];
const folders = [...(process.env.PATH ?? "").split(delimiter), ...versions.map((name) => join(DEBIAN, name, "bin"))];
const bin = folders.find((folder) => ["initdb", "postgres"].every((name) => existsSync(join(folder, name))));

/** The path of one of Postgres's programs. */
export const program = (name) => join(dirname(realpathSync(join(bin, "initdb"))), name);

export const hasPostgres = bin !== undefined;

/** Options for a test that needs Postgres. With TEST_REQUIRE_ALL it runs, and so fails, where there is none. */
export const needsPostgres = {
  skip: !hasPostgres && !process.env.TEST_REQUIRE_ALL && "Postgres is not installed: initdb is not on the PATH",
};

/** Postgres refuses to run as root. */
function owner() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}

/** Runs SQL on a connection of its own, and gives the rows. */
export async function query(url, sql, values) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  try {
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}

// The shell ends Postgres at once, as a crash would, when its input closes. So it cannot outlive this process.
const TETHERED = 'exec 3<&0; "$@" & server=$!; (read _ <&3; kill -QUIT $server) & wait $server';

/**
 * Starts a cluster, which ends with the test `t`, or with `close()` if there is none. It gives `url`; `database()`, the
 * address of a new empty database; `crash()` and `start()`. Only with `fsync` does it wait for the disk.
 */
export async function startPostgres(t, { fsync = false } = {}) {
  if (!bin) throw new Error("Postgres is not installed: initdb is not on the PATH.");
  const folder = mkdtempSync(join(tmpdir(), "killcord-postgres-"));
  const options = { ...owner(), cwd: folder, env: { PATH: process.env.PATH, LC_ALL: "C" } };
  if (options.uid) chownSync(folder, options.uid, options.gid);
  const flags = ["-D", "data", "-U", "killcord", "-A", "trust", "-E", "UTF8", "--no-sync"];
  execFileSync(program("initdb"), flags, { ...options, stdio: "pipe" });
  const port = await reservePort();
  const address = (name) => `postgres://killcord@127.0.0.1:${port}/${name}`;
  const url = address("postgres");
  const settings = [`port=${port}`, "listen_addresses=127.0.0.1", "unix_socket_directories=", `fsync=${fsync}`];
  let server;
  let databases = 0;
  let log = "";

  async function start() {
    const command = [program("postgres"), "-D", "data", ...settings.flatMap((setting) => ["-c", setting])];
    server = spawn("sh", ["-c", TETHERED, "sh", ...command], { ...options, stdio: ["pipe", "ignore", "pipe"] });
    server.stderr.on("data", (text) => {
      log = (log + text).slice(-100_000);
    });
    await until("Postgres answers", () => {
      if (server.exitCode !== null) throw new Error(`Postgres did not start:\n${log}`);
      return query(url, "SELECT 1").catch(() => false);
    });
  }

  async function crash() {
    if (server.exitCode !== null) return;
    server.stdin.end();
    await once(server, "exit");
  }

  async function close() {
    await crash();
    removeScratch(folder);
  }

  async function database() {
    const name = `test${++databases}`;
    await query(url, `CREATE DATABASE ${name}`);
    return address(name);
  }

  t?.after(close);
  await start();
  return { url, database, crash, start, close, log: () => log };
}
