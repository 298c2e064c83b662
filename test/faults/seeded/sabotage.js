// Ways to break a law, to show that the checker notices. Most answer some of the rules' statements in the store's place.

const answering = (pattern, answer) => (sql) => (pattern.test(sql) ? { answer } : undefined);

export const SABOTAGE = {
  "latches are not read": {
    law: "no action after a stop",
    forge: answering(/^SELECT \* FROM latches WHERE target (= \?( UNION|$)|IN)/, []),
  },
  "stop files are not read": { law: "a stop that exited 0 held", hidesStops: true },
  "a replaced ledger is not noticed": { law: "a stop that exited 0 held", hidesReplacement: true },
  "grants are not read": { law: "no action after a stop", forge: answering(/^SELECT \* FROM grants/, []) },
  "totals are not saved": { law: "no budget passed", forge: answering(/^UPDATE totals/) },
  "windows are always empty": { law: "no budget passed", forge: answering(/FROM marks/) },
  "effects are not read": { law: "no effect twice", forge: answering(/FROM effects WHERE sameness/) },
  "approvals are not spent": { law: "no effect twice", forge: answering(/^UPDATE reviews SET state = 'used'/, {}) },
  "records are not written": { law: "no action without a record", forge: answering(/^INSERT INTO records/) },
  "receipts are not kept": { law: "no budget passed", forge: answering(/^INSERT INTO receipts/) },
  "dead runs are not looked for": { law: "nothing left running", forge: answering(/^SELECT id, process, alive/, []) },
};
