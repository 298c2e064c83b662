// Usage: node floor.cjs FILE. The least that a hook with a ledger can do: read its event, hash it, and commit a row.
const { hash } = require("node:crypto");
const { DatabaseSync } = require(
  Number.parseInt(process.versions.node, 10) >= 26 ? "node:sqlite" : "@photostructure/sqlite",
);

let event = "";
process.stdin.on("data", (chunk) => {
  event += chunk;
});
process.stdin.on("end", () => {
  const database = new DatabaseSync(process.argv[2]);
  database.exec(
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE IF NOT EXISTS records (hash TEXT)",
  );
  database.prepare("INSERT INTO records VALUES (?)").run(hash("sha256", event));
  process.exit();
});
