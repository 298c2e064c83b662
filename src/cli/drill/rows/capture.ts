import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { failed, fired, type Row } from "../row.js";
import { attempt, CALL, startRun } from "../stand-in.js";

const capture: Row = async (ground) => {
  const files = ["ledger.db", "ledger.db-wal"].map((name) => join(ground.state, name));
  const onDisk = (text: string) => files.some((file) => existsSync(file) && readFileSync(file).includes(text));
  const stored = async (capture: boolean) => {
    const [note, password] = [randomUUID(), randomUUID()];
    const run = await startRun(await ground.gateWith({ rules: [{ allow: "*" }], capture }));
    await attempt(run, { ...CALL, args: { note, password } }, { result: note });
    await run.end("completed");
    return { note: onDisk(note), password: onDisk(password) };
  };
  if ((await stored(false)).note) return failed("a call's content was stored with capture off");
  const { note, password } = await stored(true);
  if (!note) return failed("a call's content was not stored with capture on");
  if (password) return failed("a password was stored with the content");
  return fired("the ledger's file had a call's content only with capture on, and never its password");
};

export default capture;
