import { ledgerContract } from "../ledger/contract/suite.js";
import { testServer } from "../support/server.js";

// Each of these has one agent act with or for another, which a server refuses: see agents.test.js.
const except = [
  "a kill that reaches a run also reaches the supervisor that holds its process",
  "a budget for all is shared between agents",
  "a grant is judged at the moment of the call, and its expiry raises revoke",
];

ledgerContract(
  "the ledger through a server",
  async (t, clock) => {
    const server = await testServer(t, { clock });
    return { operator: await server.connect("admin:ada"), connect: (agent) => server.connect(`agent:${agent}`) };
  },
  { except },
);
