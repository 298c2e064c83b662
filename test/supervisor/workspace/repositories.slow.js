import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { scratch } from "../../support/environment.js";
import { describeRollback, findProgram, StepRecorder } from "../../support/internals.js";
import { manyFiles, picture, workspace } from "../../support/workspace.js";
import { dyingAt } from "./dying.js";

const posix = { skip: process.platform === "win32" && "needs a POSIX shell" };
const NAMED = { GIT_AUTHOR_NAME: "Zoë", GIT_COMMITTER_NAME: "Zoë", EMAIL: "zoe@example.com", GIT_EDITOR: "true" };

/** `feat` conflicts with `main`. There are two stashes, and staged, unstaged and untracked work. */
const HISTORY = `git init -qb main --template=; git add -A; git commit -qm First
  git checkout -qb feat; echo feat > both; git commit -qam Feat; git checkout -q main; echo main > both; git commit -qam Main
  echo one > both; git stash -q; echo two > both; git stash push -qm "Twö: mine"`;
const WORK =
  "echo v2 > staged; echo v2 > both; git add staged both; echo v3 > both; echo v2 > unstaged; echo > untracked";
const FORGET = "git reflog expire --expire=now --all; git gc -q --prune=now";
const COMMIT = "echo agent >> made; git add -A; git commit -qm 'By the agent'";
const REMOTE = "git init -q --bare ../origin; git remote add origin ../origin; git push -q origin main";

const TEMPLATE = join(scratch({ after }), "history");

function repository(t, setUp = `${HISTORY}; ${WORK}`) {
  const w = workspace(t, { staged: "v1", unstaged: "v1", both: "v1" }, NAMED);
  const sh = (script) => execSync(script, { cwd: w.folder, env: w.env, stdio: "pipe", encoding: "utf8" }).trimEnd();
  if (!setUp.startsWith(HISTORY)) sh(`set -e; ${setUp}`);
  else {
    if (!fs.existsSync(TEMPLATE)) sh(`set -e; ${HISTORY}; cp -a . ${TEMPLATE}; rm -rf .git`);
    sh(`set -e; cp -a ${TEMPLATE}/. .; git status ${setUp.slice(HISTORY.length)}`);
  }
  const look = () =>
    sh(`git status -vv | grep -v detached; git ls-files -s; git show-ref | grep -vE "killcord|stash"; git rev-parse -q --verify HEAD
        git stash list --format='%H %gn %ge %gd %gs' --date=raw`);
  return { ...w, sh, look, agent: (script, run = "r") => w.run(run, () => sh(`${script}\ntrue`)) };
}

const leftIn = ({ repositories }) => repositories.flatMap(({ left }) => left.map(({ name, why }) => `${name} ${why}`));

test("git is not written to when the agent only edited files and asked for the status", posix, async (t) => {
  const w = repository(t);
  const before = w.look();
  await w.agent("echo agent | tee staged both unstaged extra; rm untracked; touch -d 2001-01-01 staged; git status");
  const dotGit = picture(w.at(".git"));
  assert.deepEqual((await w.rollback("r")).repositories, []);
  assert.deepEqual(picture(w.at(".git")), dotGit);
  assert.equal(w.look(), before);
});

const CASES = [
  [
    "a hard reset, a clean, a cleared stash and a gc",
    `git reset --hard HEAD~; git clean -fdx; git stash clear; ${FORGET}`,
  ],
  ["commits and new stashes", `git stash; git stash drop stash@{2}; ${COMMIT}; ${COMMIT}`],
  ["a branch in the place of another", `git branch -D feat; git checkout -b "feat/it's;né"; ${COMMIT}; ${FORGET}`],
  ["deleting a branch that has an upstream", "git checkout feat; git branch -D main", `${HISTORY}; git branch -u feat`],
  ["a commit on a detached HEAD", `git checkout --detach; ${COMMIT}`],
  ["leaving a detached HEAD", `git checkout -f feat; ${FORGET}`, `${HISTORY}; git checkout -q --detach; ${COMMIT}`],
  ["the first commit", COMMIT, "git init -qb main"],
  ["a rebase that stopped at a conflict", "git reset --hard; git rebase feat"],
  ["aborting the user's merge", `git merge --abort; git branch -D feat; ${FORGET}`, `${HISTORY}; ! git merge feat`],
  ["finishing the user's rebase", "git add -A; git rebase --continue", `${HISTORY}; ! git rebase feat`],
  ["making .git anew", `rm -rf .git; git init -qb other; ${COMMIT}`, `${HISTORY}; ${WORK}; git tag v1; ${REMOTE}`],
];

for (const [what, script, setUp] of CASES) {
  test(`git is put back after ${what}, and a dry run and an undo cover it`, posix, async (t) => {
    const w = repository(t, setUp);
    const before = w.look();
    await w.agent(script);
    const [after, dotGit] = [w.look(), picture(w.at(".git"))];
    const foreseen = await w.rollback("r", { dryRun: true });
    assert.deepEqual(picture(w.at(".git")), dotGit);
    const report = await w.rollback("r");
    assert.deepEqual([report.repositories, report.complete, leftIn(report)], [foreseen.repositories, true, []]);
    assert.equal(w.look(), before);
    w.sh("git fsck --no-dangling");
    await w.rollback("r", { undo: true });
    assert.equal(w.look(), after);
  });
}

test("the agent's commits and stashes are listed, and stay reachable through a gc", posix, async (t) => {
  const w = repository(t);
  await w.agent(`${COMMIT}; git checkout -b side feat; echo x > both; git commit -am Twö; echo y > both; git stash`);
  const made = w.sh("git rev-parse main side stash").split("\n");
  const report = await w.rollback("r");
  assert.deepEqual(report.repositories[0].branches, [
    { name: "main", commits: [{ id: made[0], subject: "By the agent" }] },
    { name: "side", commits: [{ id: made[1], subject: "Twö" }] },
  ]);
  assert.match(describeRollback(report).join("\n"), /refs\/killcord\/r.*Twö/s);
  const reachable = w.sh(`${FORGET}; git rev-list refs/killcord/r`);
  for (const id of made) assert.ok(reachable.includes(id));
});

test("a branch that the user has committed to since is left, with its index", posix, async (t) => {
  const w = repository(t);
  await w.agent(`${COMMIT}; git branch -D feat`);
  w.sh("echo mine > mine; git add mine; git commit -qm Mine");
  const report = await w.rollback("r", { force: true });
  assert.deepEqual(leftIn(report), ["refs/heads/main changed-later", "index changed-later"]);
  assert.equal(
    w.sh("git log -2 --format=%s; git diff --cached; git log -1 --format=%s feat"),
    "Mine\nBy the agent\nFeat",
  );
});

test(
  "in a session that goes on, the user's commit between steps stays, and it can be rolled back twice",
  posix,
  async (t) => {
    const w = repository(t, HISTORY);
    await w.start("r", { session: true });
    const options = {
      run: "r",
      folder: w.folder,
      env: w.env,
      listProcesses: async () => [],
      onBackground() {},
      say: assert.fail,
    };
    const step = async (id, script) => {
      await new StepRecorder(options).listener({ kind: "before", key: `${id}`, call: { tool: "sh", run: "r", id } });
      w.sh(script);
      await new StepRecorder(options).listener({ kind: "after", key: `${id}`, outcome: "ended" });
    };
    await step(1, "git stash drop");
    w.sh("echo mine > mine; git add mine; git commit -qm Mine");
    for (const id of [2, 3]) {
      await step(id, COMMIT);
      assert.deepEqual(leftIn(await w.rollback("r")), []);
      assert.equal(w.sh("git log -1 --format=%s; git status -s; git rev-list -g --count stash"), "Mine\n2");
    }
  },
);

test("what the user has staged or stashed since stays", posix, async (t) => {
  const w = repository(t);
  await w.agent("git reset; git stash drop; git add unstaged");
  w.sh(`echo mine > unstaged; git add unstaged untracked; git stash store -m later $(git stash create)`);
  assert.deepEqual(leftIn(await w.rollback("r")), ["index:unstaged changed-later"]);
  assert.equal(w.sh("git status -s"), "MM both\nM  staged\nM  unstaged\nA  untracked");
  assert.match(w.sh("git show :unstaged; git stash list"), /^mine\n.*later\n.*Twö: mine\n.*WIP on main.*$/);
});

test("a branch that was pushed is left, and one that was only pulled goes back", posix, async (t) => {
  const w = repository(t, `${HISTORY}; ${REMOTE}`);
  const before = w.look();
  await w.agent(`git checkout -b topic; ${COMMIT}; git push origin topic; ${COMMIT}`, "topic");
  assert.deepEqual(leftIn(await w.rollback("topic")), ["refs/heads/topic pushed"]);
  assert.equal(w.look().replace(/.*topic\n/g, ""), before);

  w.sh(`git clone -qb main ../origin ../theirs; cd ../theirs; echo > theirs; ${COMMIT}; git push -q`);
  await w.agent("git pull --ff-only origin main", "pull");
  assert.deepEqual([leftIn(await w.rollback("pull")), w.sh("git log -1 --format=%s; git status -s")], [[], "Main"]);

  await w.agent(`${COMMIT}; git push -f origin main`, "main");
  assert.deepEqual(leftIn(await w.rollback("main")), ["refs/heads/main pushed", "index branch-stays"]);
  assert.equal(w.sh("git rev-parse main"), w.sh("git rev-parse origin/main"));
});

test("in a linked worktree, what is done meanwhile in another stays", posix, async (t) => {
  const w = repository(t, `${HISTORY}; mv ../project ../first; git -C ../first worktree add -q ../project feat`);
  w.sh(WORK);
  const before = w.sh("git status -vv; git rev-parse HEAD");
  await w.agent(`git stash; ${COMMIT}; cd ../first; ${COMMIT}; git branch theirs; echo x > both; git stash`);
  const theirs = "cd ../first; git status -vv; git rev-parse main theirs stash";
  const elsewhere = w.sh(theirs);
  const left = leftIn(await w.rollback("r"));
  assert.deepEqual(left, ["refs/heads/main worktree", "refs/heads/theirs worktree", "stash worktree"]);
  assert.deepEqual([w.sh("git status -vv; git rev-parse HEAD"), w.sh(theirs)], [before, elsewhere]);
  assert.doesNotMatch(w.sh("git stash list"), /feat/);
});

test(
  "HEAD stays where files outside the folder were changed to match it, or another run was at work",
  posix,
  async (t) => {
    const w = repository(t, `${HISTORY}; mkdir inner`);
    await w.run("r", () => w.sh("git checkout -q feat"), { folder: w.at("inner") });
    assert.deepEqual([leftIn(await w.rollback("r"))[0], w.sh("git status -sb")], ["HEAD outside", "## feat"]);

    await w.start("other");
    await w.agent("git commit --allow-empty -m Whose", "shared");
    assert.deepEqual(leftIn(await w.rollback("shared")), ["refs/heads/feat other-run"]);
    await w.rollback("shared", { force: true });
    assert.equal(w.sh("git log -1 --format=%s"), "Feat");
  },
);

test("nested repositories and submodules are put back, and no .git is moved or deleted", posix, async (t) => {
  const w = repository(
    t,
    `for name in nested ../origin; do git init -qb main $name; (cd $name; ${COMMIT}); done
     git init -q; git -c protocol.file.allow=always submodule -q add "$PWD/../origin" module`,
  );
  const look = () => w.sh("for name in nested module; do git -C $name log --format=%H; git -C $name status -sb; done");
  const [before, { ino }] = [look(), fs.statSync(w.at("nested/.git"))];
  await w.agent(`(cd nested; ${COMMIT}); (cd module; ${COMMIT}); rm -rf module; git clone ../origin cloned`);
  const cloned = picture(w.at("cloned/.git"));
  const { notCovered } = await w.rollback("r");
  assert.deepEqual([look(), fs.statSync(w.at("nested/.git")).ino, picture(w.at("cloned/.git"))], [before, ino, cloned]);
  assert.deepEqual(notCovered, [{ path: "cloned/.git/", why: "repository", change: "created" }]);
});

test("a .git that the agent deleted comes back with its settings, and an undo does not delete it", posix, async (t) => {
  const w = repository(
    t,
    `${HISTORY}; ${REMOTE}; git gc -q; ${WORK}; mkdir -p .git/hooks; echo true > .git/hooks/mine`,
  );
  const look = () =>
    w.look() + w.sh("cat .git/config .git/hooks/mine; git log --all --oneline; git fsck --no-dangling");
  const before = look();
  await w.agent("rm -rf .git; echo agent > junk");
  assert.deepEqual((await w.rollback("r", { dryRun: true })).removed, ["junk"]);
  assert.equal(w.has(".git"), false);
  const { repositories, notCovered, lost } = await w.rollback("r");
  assert.deepEqual([repositories[0].restored, notCovered, lost, look()], [[".git", "index", "stash"], [], [], before]);
  assert.deepEqual((await w.rollback("r")).repositories, []);
  await w.rollback("r", { undo: true });
  w.remove("junk");
  assert.equal(look(), before);
});

test("objects that the agent deleted from .git come back", posix, async (t) => {
  const w = repository(t);
  const before = w.look();
  await w.agent("rm -rf .git/objects/*");
  await w.rollback("r");
  assert.equal(w.look(), before);
});

test(
  "a lock that git left fails the rollback before any ref moves, and it goes on once that is gone",
  posix,
  async (t) => {
    const w = repository(t);
    const before = w.look();
    await w.agent(`${COMMIT}; touch .git/index.lock`);
    const report = await w.rollback("r");
    assert.deepEqual([report.complete, w.sh("git log -1 --format=%s")], [false, "By the agent"]);
    assert.match(describeRollback(report).join("\n"), /index\.lock exists.*To go on/s);
    w.remove(".git/index.lock");
    await w.rollback("r");
    assert.equal(w.look(), before);
  },
);

/** A `git` that logs its calls, and fails from the nth that writes a ref on, as if its caller had died. */
function watchGit(w) {
  const script = `#!/bin/sh
    echo "$*" >> ${w.root}/calls
    [ ! -f ${w.root}/dies ] || [ "$(grep -cE 'update-ref|symbolic-ref -m|reflog' ${w.root}/calls)" -lt "$(cat ${w.root}/dies)" ] || exit 9
    exec "${findProgram("git")}" "$@"`;
  w.write({ "../bin/git": script, "../calls": "" });
  fs.chmodSync(w.at("../bin/git"), 0o755);
  return { ...w.env, PATH: `${w.at("../bin")}:${w.env.PATH}` };
}

test("a rollback that dies at any write to git can be finished, or undone", posix, async (t) => {
  const w = repository(t);
  const [env, before] = [watchGit(w), w.look()];
  await w.agent(
    `git stash; git stash drop stash@{2}; git checkout -b side; ${COMMIT}; git branch -f main; git merge feat`,
  );
  const after = w.look();
  const deaths = [
    (nth) => dyingAt(nth, w.at(".git"), () => w.rollback("r")),
    (nth) => {
      w.write({ "../calls": "", "../dies": String(nth) });
      return w.rollback("r", { env });
    },
  ];
  for (const die of deaths) {
    let nth = 1;
    for (; !(await die(nth)).complete; nth++) {
      if (nth % 2 === 1) assert.ok((await w.rollback("r")).complete);
      if (nth % 2 === 1) assert.equal(w.look(), before, `finished after write ${nth}`);
      assert.ok((await w.rollback("r", { undo: true })).complete);
      assert.equal(w.look(), after, `undone after write ${nth}`);
    }
    assert.ok(nth > 2);
    await w.rollback("r", { undo: true });
  }
});

test("saving asks nothing of a repository that has not changed, and stores little of a big index", posix, async (t) => {
  const w = repository(t, "true");
  w.write(manyFiles("src", 400));
  // git may rewrite the entry of any file that is as new as its index.
  w.sh("touch -t 202001010000 src/*; git init -q; git add -A");
  const env = watchGit(w);
  await w.start("first", { env });
  w.write({ "../calls": "" });
  await w.start("r", { env });
  assert.doesNotMatch(w.read("../calls"), /hooksPath/);

  const wholeIndexes = () => Number(w.sh(`grep -la '^DIRC' "$KILLCORD_HOME"/snapshots/folders/*/documents/* | wc -l`));
  const before = w.look();
  w.sh("git rm -qf src/200.txt");
  await w.end("r");
  assert.equal(wholeIndexes(), 1);
  const after = w.look();
  await w.rollback("r", { force: true });
  assert.equal(w.look(), before);
  await w.rollback("r", { undo: true });
  assert.equal(w.look(), after);
});

test("the user's git settings, hooks and GIT_ variables run nothing and redirect nothing", posix, async (t) => {
  const w = repository(t);
  const before = w.look();
  await w.start("r");
  w.sh(`git stash -q; git checkout -qb side; ${COMMIT}`);
  const alarm = w.at("../alarm");
  fs.writeFileSync(alarm, `#!/bin/sh\ntouch ${w.at("../rang")}\ncat\n`, { mode: 0o755 });
  const config = `[core]\nfsmonitor=${alarm}\nautocrlf=true\npager=${alarm}\n[filter "x"]\nclean=${alarm}\nsmudge=${alarm}
    [gpg]\nprogram=${alarm}\n[commit]\ngpgSign=true\n[log]\nshowSignature=true
    [hook "x"]\nevent=reference-transaction\nevent=post-index-change\ncommand=${alarm}\n`;
  await w.end("r");
  w.sh("echo mine > mine; git add mine");
  const plain = w.read(".git/config");
  w.write({ "../home/.gitconfig": config, ".git/info/attributes": "* filter=x text\n", ".git/config": plain + config });
  fs.mkdirSync(w.at(".git/hooks"), { recursive: true });
  for (const hook of ["reference-transaction", "post-index-change"]) fs.symlinkSync(alarm, w.at(`.git/hooks/${hook}`));
  const env = { ...w.env, GIT_DIR: w.root, GIT_INDEX_FILE: w.at("../rang"), GIT_TRACE: w.at("../rang") };
  await w.rollback("r", { env });
  assert.equal(w.has("../rang"), false);
  w.write({ "../home/.gitconfig": "", ".git/info/attributes": "", ".git/config": plain });
  w.sh("git rm -qf mine");
  assert.equal(w.look(), before);
});
