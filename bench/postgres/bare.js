// Usage: node bare.js DATABASE. The least that a server can do: one bare transaction a request, with no key to check.
import { createServer } from "node:http";
import { bareTransactions } from "./transaction.js";

const transact = bareTransactions(process.argv[2]);
process.on("disconnect", () => process.exit());

const server = createServer(async (request, response) => {
  const { row, order } = JSON.parse(Buffer.concat(await request.toArray()));
  await transact(row, order);
  response.end("{}");
});
server.keepAliveTimeout = 600_000;
server.listen(0, "127.0.0.1", () => process.send(server.address().port));
