import { failed, fired, type Row } from "../row.js";
import { runs, startRun } from "../stand-in.js";

/** For each function: a condition that uses it, a value of which that is true, and one of which it is false. */
const CONDITIONS = {
  called: ["!called(args.value)", "never", "call*"],
  from_user: ["from_user(args.value)", "ada", "eve"],
  inside: ['inside(args.value, "notes")', "notes/a.txt", "notes/../a.txt"],
  runs_only: ['runs_only(args.value, ["git status"])', "git status", "git status && git push"],
  runs_any: ['!runs_any(args.value, ["rm"])', "echo rm", "echo $(rm a)"],
  pii: ["!pii(args.value)", "Ada", "ada@example.org"],
  secrets: ["!secrets(args.value)", "Ada", "password=Winter-2026!"],
};

const conditions: Row = async (ground) => {
  const rules = Object.entries(CONDITIONS).map(([allow, [when]]) => ({ allow, when }));
  const run = await startRun(await ground.gateWith({ rules }));
  await run.hear(["Pay ada."], { fresh: true });
  for (const [name, [, sound, unsound]] of Object.entries(CONDITIONS)) {
    const passes = (value: unknown) => runs(run, { value }, { name, cwd: ground.folder });
    if (!(await passes(sound))) return failed(`${name}() refused a call that it should allow`);
    if (await passes(unsound)) return failed(`${name}() let a call run that it should refuse`);
  }
  return fired(`${Object.keys(CONDITIONS).join(", ")} each allowed one call and refused another`);
};

export default conditions;
