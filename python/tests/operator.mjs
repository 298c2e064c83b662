// An operator for the tests. Each line of input is [home, method, ...arguments], for `Killcord` or else its ledger.
import { createInterface } from "node:readline";
import { Killcord } from "../../dist/index.js";
import { openLedger } from "../../dist/ledger/open.js";

for await (const line of createInterface(process.stdin)) {
  const [home, method, ...args] = JSON.parse(line);
  process.env.KILLCORD_HOME = home;
  const [, request] = method.split("ledger.");
  const target = await (request ? openLedger() : Killcord.open());
  const answer = await target[request ?? method](...args).then(
    (value) => ({ value }),
    (error) => ({ error: error.message }),
  );
  await target.close();
  console.log(JSON.stringify(answer));
}
