import { ACROSS_AGENTS, ledgerContract } from "../ledger/contract/suite.js";
import { testServer } from "../support/server.js";

ledgerContract(
  "the ledger through a server",
  async (t, clock) => {
    const server = await testServer(t, { clock });
    return { operator: await server.connect("admin:ada"), connect: (agent) => server.connect(`agent:${agent}`) };
  },
  { except: ACROSS_AGENTS },
);
