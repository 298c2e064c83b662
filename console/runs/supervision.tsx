// A supervised run's processes and files, and its rollback.

import type { Supervised } from "../../src/server/routes/supervision.js";
import { at } from "../api/client.js";
import { useGet } from "../api/queries.js";
import type { RunDetail } from "../api/shapes.js";
import { Badge } from "../parts/badge.js";
import { Loaded } from "../parts/error-note.js";
import { count, whole } from "../parts/format.js";
import { Name } from "../parts/value.js";
import { Rollback } from "./rollback.js";
import { RunRows } from "./run-rows.js";
import { useChildren } from "./timeline.js";

function Processes({ processes, survivors, spared }: Pick<Supervised, "processes" | "survivors" | "spared">) {
  const depths = new Map<number, number>();
  const listed = [
    ...(processes?.listed ?? []),
    ...[...survivors, ...spared].filter(({ pid }) => !processes?.listed.some((each) => each.pid === pid)),
  ];
  for (const { pid, parent } of listed) depths.set(pid, (depths.get(parent) ?? -1) + 1);
  if (listed.length === 0)
    return (
      <p className="muted">
        {processes
          ? "No process is running."
          : "This server sees the processes only while they run on its own machine, or after a kill."}
      </p>
    );
  return (
    <ul className="rows">
      {listed.map(({ pid, name, memory }) => (
        <li key={pid}>
          <span className="grow" style={{ paddingLeft: Math.min(depths.get(pid) ?? 0, 8) * 14 }}>
            <Name of={name} /> <span className="muted">pid {pid}</span>
          </span>
          {survivors.some((each) => each.pid === pid) && <Badge look={["warn", "warn"]}>survived the kill</Badge>}
          {spared.some((each) => each.pid === pid) && (
            <Badge look={["plain", "done"]}>not killed: in use outside the run</Badge>
          )}
          <span className="figure muted">{whole(Math.round(memory / 2 ** 20))} MB</span>
        </li>
      ))}
    </ul>
  );
}

export function Supervision({ run }: { run: RunDetail }) {
  const seen = useGet<Supervised>(at`runs/${run.id}/supervision`, {}, { every: 5000 });
  const children = useChildren(run) ?? [];
  return (
    <Loaded query={seen}>
      {({ processes, survivors, spared, verified, files }) => (
        <>
          <section className="stack tight">
            <h3>
              {processes ? count(processes.count, "process", "processes") : "Processes"}
              {processes?.killed && " at the time of the kill"}
            </h3>
            <Processes processes={processes} survivors={survivors} spared={spared} />
            {processes?.killed && !verified && (
              <p className="muted">
                These are all the processes that killcord could find. A process that detached itself may still be
                running.
              </p>
            )}
          </section>
          <section className="stack tight">
            <h3>{files ? count(files.count, "changed file") : "Changed files"}</h3>
            {!files && <p className="muted">This server does not know which files the run has changed.</p>}
            {files && files.count > 0 && (
              <ul className="rows">
                {files.listed.map((path) => (
                  <li key={path}>
                    <Name of={path} />
                  </li>
                ))}
                {files.count > files.listed.length && (
                  <li className="muted">and {whole(files.count - files.listed.length)} more</li>
                )}
              </ul>
            )}
            <Rollback run={run} />
          </section>
          <RunRows title="Child runs" runs={children} />
        </>
      )}
    </Loaded>
  );
}
