// Writes the pages of the reference that come from the source. Run it as `npm run reference`.
import { writeFileSync } from "node:fs";
import { PAGES, pageFile, pageText } from "./reference/pages.js";

for (const name of Object.keys(PAGES)) writeFileSync(pageFile(name), await pageText(name));
