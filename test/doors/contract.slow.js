import { testDoors } from "./contract.js";

await testDoors({ quick: false });
