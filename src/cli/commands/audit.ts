import { audit } from "../../doors/replay/audit/audit.js";
import { mayExist, transcriptPlaces } from "../../doors/replay/audit/homes.js";
import { dayOf } from "../../doors/replay/audit/spending.js";
import { findRecorded } from "../../doors/replay/find.js";
import { InputError } from "../../errors.js";
import { momentOf } from "../../operations/durations.js";
import type { Policy } from "../../policy/policy.js";
import { printable } from "../../text/printable.js";
import { defineCommand } from "../command.js";
import { print, printJson, tell, warn } from "../output.js";
import { auditText } from "../views/audit.js";
import { count } from "../views/format.js";
import { ProgressBar } from "../views/progress.js";
import { skippedWords } from "../views/replay.js";

const USUAL_DAYS = 30;

/** Midnight, so that the first day is whole. */
function usualStart(): number {
  const date = new Date();
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() - USUAL_DAYS).getTime();
}

async function policyFrom(file: string | undefined): Promise<Policy> {
  const [{ documentIn, loadPolicy }, { codingPolicy }, { auditPolicy }] = await Promise.all([
    import("../../policy/load.js"),
    import("../../doors/hooks/starter.js"),
    import("../../doors/replay/audit/policy.js"),
  ]);
  const document = file === undefined ? documentIn(codingPolicy("audit"), "killcord.yaml") : loadPolicy(file).document;
  const { policy, unasked } = auditPolicy(document);
  if (unasked.length > 0)
    warn(`An audit asks no model and no predicate, so these rules were skipped: ${unasked.join(", ")}.`);
  return policy;
}

function nothingFound(places: readonly string[], since: number | undefined): string {
  const where = places.map((place) => `\n  ${printable(place)}`).join("");
  const advice =
    since === undefined ? "" : "\nName a file or a folder, or look further back: killcord audit --since 365d";
  return `There is no session of a coding agent${since === undefined ? "" : ` since ${dayOf(since)}`} in:${where}${advice}`;
}

export default defineCommand({
  usage: "audit [PATH…] [--since D] [--policy F] [--spend-only] [--all] [--html FILE] [--json]",
  about: [
    "Shows what your coding agents spent, where they looped, and which commands killcord would have held.",
    "It finds the transcripts of Claude Code, Codex, Gemini CLI, opencode and OpenHands, or reads each PATH.",
    "It only reads. It sends nothing, stores nothing, and hides secrets in what it prints.",
  ].join("\n"),
  options: {
    since: { type: "string", value: "D", about: "Such as 7d, or a date. Default: 30d, or all that a PATH holds" },
    policy: { type: "string", value: "F", about: "The policy. Default: the starter policy for coding agents" },
    "spend-only": { type: "boolean", about: "Only add up the spend, which is much faster" },
    all: { type: "boolean", about: "List every row, and not only those that fit the screen" },
    html: { type: "string", value: "FILE", about: "Also write it as one page, with plots" },
    json: { type: "boolean", about: "Print JSON" },
  },
  arity: [0, Infinity],
  async run({ values, positionals }) {
    const named = positionals.length > 0;
    const since = momentOf("--since", values.since) ?? (named ? undefined : usualStart());
    const judged = !values["spend-only"];
    const policy = judged || values.policy !== undefined ? await policyFrom(values.policy) : undefined;
    const places = named ? positionals : transcriptPlaces(process.env);
    const bar = new ProgressBar();
    const onFault = ({ message }: Error) => {
      bar.clear();
      warn(message);
    };
    let [files, read] = [0, 0];
    const result = await (async () => {
      const onFile = () => bar.draw(undefined, `Found ${count(++files, "file")}`);
      const paths = named ? places : places.filter(mayExist);
      const { sessions, others } = await findRecorded(paths, { since, onFault, onFile, lenient: !named });
      const stranger = others.find(({ path }) => positionals.includes(path));
      if (stranger) {
        throw new InputError(
          `${stranger.place}: this is no transcript of a coding agent. For recorded runs, use killcord replay.`,
        );
      }
      const sizeOf = (some: typeof sessions): number =>
        some.reduce((sum, { size, children }) => sum + size + sizeOf(children), 0);
      const size = sizeOf(sessions);
      const onBytes = (bytes: number) => {
        read += bytes;
        bar.draw(size > 0 ? read / size : undefined, `Reading ${count(sessions.length, "session")}`);
      };
      return audit(sessions, {
        since,
        policy: judged ? policy : undefined,
        prices: policy?.prices ?? {},
        onBytes,
        onFault,
      });
    })().finally(() => bar.clear());

    const policyName = values.policy ?? "The starter policy";
    if (values.json) printJson(result);
    else if (result.sessions.length === 0) print(nothingFound(places, since));
    else print(auditText(result, { policy: policyName, all: values.all, columns: process.stdout.columns }));
    if (result.skipped > 0) tell(skippedWords(result.skipped));
    if (values.html === undefined) return;
    const [{ auditPage }, { savePage }] = await Promise.all([
      import("../views/audit-page.js"),
      import("../views/page.js"),
    ]);
    savePage(values.html, auditPage(result, policyName));
  },
});
