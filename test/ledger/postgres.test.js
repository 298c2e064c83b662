import { after, before, describe } from "node:test";
import { needsPostgres, startPostgres } from "../support/postgres.js";
import { ledgerContract } from "./contract/suite.js";
import { postgresLedgers } from "./postgres-ledgers.js";

describe("on Postgres", needsPostgres, () => {
  let cluster;
  before(async () => {
    cluster = await startPostgres();
  });
  after(() => cluster?.close());
  const ledgers = (t, clock) => postgresLedgers(t, clock, cluster.url);

  ledgerContract("the Postgres ledger", ledgers);
});
