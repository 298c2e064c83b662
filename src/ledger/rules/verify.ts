// Walks the chains again, so that an edit or a gap shows.
import { digest } from "../../text/fingerprint.js";
import type { RecordBody } from "../entities.js";
import type { Aim, OperatorRequests } from "../ledger.js";
import { aimedAt, when, where } from "./listing.js";
import { bridgeHash, columnsOf, recordHash, type Stored, sealHash } from "./records.js";
import { all, type Transaction, type Work } from "./transaction.js";

const PAGE = 2000;
const MOST_FAULTS = 1000;

interface Head {
  readonly n: number;
  readonly id: string;
  readonly agent: string;
  readonly thread: string;
  readonly seq: number;
  readonly head: string;
}

interface Link {
  readonly seq: number;
  readonly at: number;
  readonly name: string | null;
  readonly refused: number;
  readonly body: string;
  readonly hash: string;
  /** Null if there was none, or it has been pruned. */
  readonly content: string | null;
}

function* faultOf(run: Head): Work<string | undefined> {
  let [seq, head, owner] = [0, "", ""];
  for (;;) {
    const links = yield* all<Link>(
      `SELECT records.*, contents.body AS content FROM records
       LEFT JOIN contents ON contents.run = records.run AND contents.id = 'r' || seq
       WHERE records.run = ? AND seq > ? ORDER BY seq LIMIT ${PAGE}`,
      run.id,
      seq,
    );
    for (const link of links) {
      if (link.seq !== ++seq) return `record ${seq} is missing`;
      head = recordHash(head, run.id, seq, link.at, link.body);
      if (head !== link.hash) return `record ${seq} was changed`;
      const body = JSON.parse(link.body) as Stored<RecordBody>;
      if (link.content !== null && digest(link.content) !== body.captured?.digest) {
        return `the content of record ${seq} was changed`;
      }
      const { name, refused } = columnsOf(body);
      if (name !== link.name || refused !== link.refused) return `record ${seq} was changed`;
      if (body.kind === "start") owner = JSON.stringify([body.agent, body.thread]);
    }
    if (links.length < PAGE) break;
  }
  if (seq < run.seq) return `record ${seq + 1} is missing`;
  if (head !== run.head) return "its records do not end where the run says";
  return owner === JSON.stringify([run.agent, run.thread]) ? undefined : "its agent or thread was changed";
}

function* sealFaults(agent: string): Work<{ run: string; fault: string }[]> {
  type Seal = {
    n: number;
    run: string;
    seq: number;
    head: string;
    hash: string;
    bridge: string | null;
    recorded: string | null;
  };
  const faults: { run: string; fault: string }[] = [];
  let last = { n: 0, hash: "" };
  while (faults.length < MOST_FAULTS) {
    const seals = yield* all<Seal>(
      `SELECT seals.*, records.hash AS recorded FROM seals LEFT JOIN runs ON runs.id = seals.run
       LEFT JOIN records ON records.run = runs.id AND records.seq = seals.seq
       WHERE seals.agent = ? AND seals.n > ? ORDER BY seals.n LIMIT ${PAGE}`,
      agent,
      last.n,
    );
    for (const seal of seals) {
      const { run } = seal;
      if (seal.bridge !== null) {
        const fault = `a seal beside the pruned runs in the chain of ${agent} was changed or removed`;
        if (seal.bridge !== bridgeHash(last.hash, seal.hash)) faults.push({ run: run || "(pruned)", fault });
      } else if (seal.hash !== sealHash(last.hash, agent, run, seal.seq, seal.head)) {
        faults.push({ run, fault: `its seal, or the one before it in the chain of ${agent}, was changed or removed` });
      } else if (seal.recorded !== seal.head) faults.push({ run, fault: "its records are not those that were sealed" });
      last = seal;
    }
    if (seals.length < PAGE) break;
  }
  return faults;
}

export function* verify(_: Transaction, aim: Partial<Aim>): Work<ReturnType<OperatorRequests["verify"]>> {
  const report = { runs: 0, records: 0, faults: [] as { run: string; fault: string }[] };
  const agents = new Set<string>();
  for (let after = 0; report.faults.length < MOST_FAULTS; ) {
    const { sql, values } = where(...aimedAt(aim, "id"), when("n > ?", after));
    const runs = yield* all<Head>(
      `SELECT n, id, agent, thread, seq, head FROM runs ${sql} ORDER BY n LIMIT ${PAGE}`,
      ...values,
    );
    for (const run of runs) {
      const fault = yield* faultOf(run);
      if (fault) report.faults.push({ run: run.id, fault });
      report.runs++;
      report.records += run.seq;
      agents.add(run.agent);
      after = run.n;
    }
    if (runs.length < PAGE) break;
  }
  // An agent whose runs were all removed is still known by its seals.
  if (aim.target?.startsWith("agent:")) agents.add(aim.target.slice("agent:".length));
  if ((aim.target ?? "all") === "all" && aim.agent === undefined) {
    for (const { agent } of yield* all<{ agent: string }>("SELECT DISTINCT agent FROM seals")) agents.add(agent);
  }
  for (const agent of agents) {
    const known = new Set(report.faults.map(({ run }) => run));
    report.faults.push(...(yield* sealFaults(agent)).filter(({ run }) => !known.has(run)));
  }
  return report;
}
