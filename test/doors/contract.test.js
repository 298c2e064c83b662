import { testDoors } from "./contract.js";

await testDoors({ variants: false });
