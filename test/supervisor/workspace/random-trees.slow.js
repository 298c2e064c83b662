import assert from "node:assert/strict";
import * as fs from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { workspace } from "../../support/workspace.js";

// Few names, so that edits keep running into what is there.
const name = fc.constantFrom("a", "a.b", "two words", "naïve 日本語", "-n", 'q"\\*', "new\nline");
const path = fc.array(name, { minLength: 1, maxLength: 3 });
const content = fc.oneof(
  fc.constantFrom("", "crlf\r\nlines\r\n", "lf\nlines\n", "mixed\r\n\n\r", "$Id$", "blob\ndata 1\ndone\n"),
  fc.uint8Array({ maxLength: 200 }),
  fc.nat(200_000).map((length) => Buffer.alloc(length, "long\r\n")),
);
const act = fc.oneof(
  { weight: 4, arbitrary: fc.record({ kind: fc.constant("file"), path, content }) },
  fc.record({ kind: fc.constant("folder"), path }),
  fc.record({ kind: fc.constant("link"), path, target: fc.constantFrom("a", "..", "../a", "nowhere") }),
  fc.record({ kind: fc.constant("mode"), path, mode: fc.constantFrom(0o700, 0o755, 0o775, 0o1777, 0o741) }),
  fc.record({ kind: fc.constant("remove"), path }),
  fc.record({ kind: fc.constant("move"), path, to: name }),
);
const acts = fc.array(act, { minLength: 4, maxLength: 25, size: "max" });

/** Whatever is in the way goes: a file becomes a folder, and a folder a file. */
function perform(w, { kind, path, content, target, mode, to }) {
  const kindAt = (place) => fs.lstatSync(place, { throwIfNoEntry: false });
  const clear = (place) =>
    kindAt(place) && (kindAt(place).isDirectory() ? fs.rmSync(place, { recursive: true }) : fs.unlinkSync(place));
  for (let depth = 1; depth < path.length; depth++) {
    const parent = w.at(path.slice(0, depth).join("/"));
    if (kindAt(parent)?.isDirectory()) continue;
    clear(parent);
    fs.mkdirSync(parent);
  }
  const place = w.at(path.join("/"));
  if (kind === "mode") {
    if (kindAt(place)?.isSymbolicLink() === false) fs.chmodSync(place, mode);
  } else if (kind === "move") {
    if (kindAt(place) && to !== path[0]) {
      clear(w.at(to));
      fs.renameSync(place, w.at(to));
    }
  } else {
    if (kind !== "file" || !kindAt(place)?.isFile()) clear(place);
    if (kind === "file") fs.writeFileSync(place, content);
    if (kind === "folder") fs.mkdirSync(place);
    if (kind === "link") fs.symlinkSync(target, place);
  }
}

function hostileRepository(t) {
  return workspace(t, {
    ".gitattributes": "* text=auto eol=crlf ident filter=shout\n*.b working-tree-encoding=UTF-16\n",
    ".gitignore": "two words\n",
    "../home/.gitconfig": '[core]\nautocrlf = true\n[filter "shout"]\nclean = tr a-z A-Z\nsmudge = tr a-z A-Z\n',
  });
}

const options = { skip: process.platform === "win32" && "needs POSIX names" };
const seeded = { seed: 20_240_607, numRuns: Number(process.env.TEST_RUNS ?? 25) };

/** Rolls back, lets `check` see the report, and then undoes it. */
async function thereAndBack(w, check) {
  const before = w.picture();
  const report = await w.rollback("r");
  check(report, w.picture(), before);
  if (report.restored.length + report.removed.length > 0) await w.rollback("r", { undo: true });
  assert.deepEqual(w.picture(), before);
}

test("on random trees a rollback restores every byte, keeps later work, and can be undone", options, async (t) => {
  const property = fc.asyncProperty(acts, acts, acts, async (tree, edits, later) => {
    const w = hostileRepository(t);
    w.git("init", "-q", "--template=");
    for (const each of tree) perform(w, each);
    const original = w.picture();
    await w.run("r", () => {
      for (const each of edits) perform(w, each);
    });
    const ended = w.picture();
    await thereAndBack(w, ({ left }, now) => assert.deepEqual([now, left], [original, []]));

    for (const each of later.slice(0, 6)) perform(w, each);
    await thereAndBack(w, ({ failed }, now, users) => {
      assert.deepEqual(failed, []);
      for (const path of Object.keys({ ...ended, ...users })) {
        if (users[path] !== ended[path]) assert.equal(now[path], users[path], path);
      }
    });
  });
  await fc.assert(property, seeded);
});
