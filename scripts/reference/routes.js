import { ROUTES } from "../../test/support/heavy-internals.js";
import { escaped, page, table } from "./markdown.js";

const PREFIX = "/api/v1/";
const INTRODUCTION = `A path with no leading slash is under \`${PREFIX}\`. An admin may do all that an operator may, and an operator all that a viewer may.
Your server describes each route's fields at \`${PREFIX}openapi.json\`, where it also lists the internal routes that agents use.
[The HTTP API](http-api.md) covers signing in, paging and errors.`;

export function routes() {
  const rows = ROUTES.filter(({ summary }) => !summary.startsWith("Internal:"))
    .map(({ method, path, role, summary }) => ({
      method,
      path: path.replace(PREFIX, ""),
      role,
      summary,
    }))
    .sort((a, b) => a.path.localeCompare(b.path, "en"))
    .map(({ method, path, role, summary }) => [`\`${method} ${path}\``, [role].flat().join(", "), escaped(summary)]);
  return page("# Routes", INTRODUCTION, table(["Route", "Role", "What it does"], rows));
}
