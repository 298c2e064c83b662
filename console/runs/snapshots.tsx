// The steps of a run that changed files, what each changed, and the rollback to any of them.
import { Link } from "wouter";
import type { Diff as Compared } from "../../src/supervisor/workspace/diff.js";
import type { StepSnapshot } from "../../src/supervisor/workspace/list-snapshots.js";
import { hunksOf } from "../../src/text/hunks.js";
import { shellWord } from "../../src/text/shell-word.js";
import { at } from "../api/client.js";
import { useGet } from "../api/queries.js";
import { useHasRole } from "../api/session.js";
import type { Page, RunDetail } from "../api/shapes.js";
import { Badge } from "../parts/badge.js";
import { Command } from "../parts/command.js";
import { Loaded } from "../parts/error-note.js";
import { count, timeOfDay, whole } from "../parts/format.js";
import { Name } from "../parts/value.js";
import { Diff } from "../policies/diff.js";
import { useRoute } from "../shell/route.js";
import { useReport } from "./report.js";
import { Rollback } from "./rollback.js";

const MAX_STEPS = 10_000;
const MAX_FILES = 20;
const MAX_LINES = 500;

type Answer = Omit<Compared, "patch"> & { patch: string; encoding: "utf8" | "base64" };

/** The user's own edits lie between the snapshots too, so only the step's files are shown. */
function StepDiff({ run, step, from }: { run: string; step: StepSnapshot; from: number }) {
  const enabled = useHasRole("operator");
  const answer = useGet<Answer>(at`runs/${run}/diff`, { from, to: step.id }, { every: false, enabled });
  if (!enabled) return <p className="muted">You need the role operator to see what is in the files.</p>;
  return (
    <Loaded query={answer}>
      {({ patch, encoding, files }) => {
        const text =
          encoding === "utf8" ? patch : new TextDecoder().decode(Uint8Array.from(atob(patch), (c) => c.charCodeAt(0)));
        const hunks = hunksOf(text, files);
        const cut =
          step.files.length > MAX_FILES || step.files.some((path) => (hunks.get(path)?.length ?? 0) > MAX_LINES);
        return (
          <>
            {step.files.slice(0, MAX_FILES).map((path) => {
              const lines = hunks.get(path)?.slice(0, MAX_LINES) ?? [];
              return (
                <div key={path} className="stack tight">
                  <h4>
                    <Name of={path} />
                  </h4>
                  {lines.length > 0 ? (
                    <Diff of={lines.join("\n")} />
                  ) : (
                    <p className="muted">This file has no text changes to show.</p>
                  )}
                </div>
              );
            })}
            {cut && (
              <>
                <p className="muted">The diff is too long to show in full. To see all of it, run:</p>
                <Command text={`killcord diff ${shellWord(run)} --from ${from} --to ${step.id}`} />
              </>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

const reveal = (row: HTMLElement | null) => void row?.scrollIntoView({ block: "nearest" });

function changesOf({ files, git }: StepSnapshot): string {
  const more = files.length > 2 ? [`and ${whole(files.length - 2)} more`] : [];
  return [...files.slice(0, 2), ...more, ...(git ? ["git"] : [])].join(", ");
}

export function Snapshots({ run }: { run: RunDetail }) {
  const { query, changed } = useRoute();
  const listed = useGet<Page<StepSnapshot>>(
    at`runs/${run.id}/snapshots`,
    { all: true, limit: MAX_STEPS },
    { every: 5000 },
  );
  const report = useReport(run, run.state === "halted");
  const beforeLoop = report.data?.changes?.beforeLoop;
  return (
    <Loaded query={listed}>
      {({ items }) => {
        const wanted = Number(query.snapshot ?? beforeLoop ?? items.at(-1)?.id);
        const index = items.findIndex(({ id }) => id === wanted);
        const step = items[index];
        const rows = [undefined, ...items].map((item) => (
          <li
            key={item?.id ?? 0}
            ref={item === step ? reveal : undefined}
            aria-current={item === step ? "true" : undefined}
          >
            <span className="figure muted">{item?.id ?? 0}</span>
            <Link replace className="grow" href={changed({ snapshot: String(item?.id ?? 0) })}>
              <Name
                of={item ? `${item.call?.tool ?? "Outside a tool call"}: ${changesOf(item)}` : "The start of the run"}
              />
            </Link>
            {(item?.id ?? 0) === beforeLoop && <Badge look={["plain", "done"]}>before the loop</Badge>}
            <span className="figure muted">{timeOfDay(item?.at ?? run.started)}</span>
          </li>
        ));
        return (
          <>
            <section className="stack tight">
              <h3>{count(items.length, "step")} with changes</h3>
              <ul className="rows snapshots">{rows}</ul>
            </section>
            <section className="stack tight">
              <h3>{step ? `Snapshot ${step.id}, the state after its step` : "The start of the run"}</h3>
              <Rollback key={step?.id} run={run} to={step?.id} />
              {step && <StepDiff run={run.id} step={step} from={items[index - 1]?.id ?? 0} />}
            </section>
          </>
        );
      }}
    </Loaded>
  );
}
