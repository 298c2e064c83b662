// Writes the report of the public API, which a test compares with the build. Run it as `npm run api`.
import { writeFileSync } from "node:fs";
import { REPORTS, reportFile } from "./api/reports.js";

for (const [name, make] of Object.entries(REPORTS)) writeFileSync(reportFile(name), await make());
