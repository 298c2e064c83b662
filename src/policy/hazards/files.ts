// The pack `files`: what deleting or overwriting a path would lose.
import { basename, dirname, join, sep } from "node:path";
import { isWithin } from "../checks/inside.js";
import type { FileChange } from "./changes.js";
import type { Hazard, Pack } from "./hazard.js";
import type { Line, Place } from "./line.js";
import { isBuildOutput, isDevice, isGenerated, regionOf, shortName } from "./places.js";
import type { Loss, Removal, Workspace } from "./workspace.js";

const VERBS = { delete: "deletes", overwrite: "overwrites", empty: "empties", edit: "changes", move: "moves" };

export function hazardOf(pack: Pack, loss: Loss | undefined, removal: Removal, workspace: Workspace): Hazard[] {
  if (!loss) return [];
  const verb = removal === "overwrite" || removal === "empty" ? VERBS[removal] : "deletes";
  const reverts = removal === "revert" || removal === "reset";
  const stash = "Keep a copy with git stash first, or undo only your own edits.";
  const aside =
    verb === "deletes" ? "Name only files that you made, or move these aside." : "Edit it in place instead.";
  const [does, safer] = {
    changes: ["discards your uncommitted changes in {}", reverts ? stash : aside],
    untracked: [`${verb} {}, of which git has no copy`, aside],
    tree: ["deletes a whole source tree, {}", "Delete only the files that must go, by name."],
    unknown: reverts
      ? ["discards any uncommitted changes in {}", stash]
      : [`${verb} {}, which this session is not known to have made`, aside],
  }[loss.kind] as [string, string];
  return [{ pack, does, names: loss.paths.map((path) => shortName(path, workspace)), safer }];
}

/** Deleting a link leaves what it points to. */
function located({ path, glob }: Place, how: FileChange["how"], workspace: Workspace): string {
  if (glob) {
    const fixed = dirname(`${path.slice(0, path.search(/[*?]/))}x`);
    return join(workspace.locate(fixed), path.slice(fixed.length));
  }
  return how === "delete" || how === "move"
    ? join(workspace.locate(dirname(path)), basename(path))
    : workspace.locate(path);
}

function outside(how: keyof typeof VERBS, path: string, workspace: Workspace): Hazard {
  const holdsProject = isWithin(workspace.project, path);
  return {
    pack: "files",
    does: `${VERBS[how]} {}, which ${holdsProject ? "holds the whole" : "is outside the"} project`,
    names: [shortName(path, workspace)],
    safer: "Work in the project or in a temporary folder, or ask the user to do this.",
  };
}

const UNKNOWN_PATH: Hazard = {
  pack: "files",
  does: "deletes a path that is known only when it runs",
  safer: "Write the path out, so that an empty variable cannot widen it.",
};

/** `copied`: it only puts a file there, so that nothing is lost if there is none yet. */
export function fileHazards(how: FileChange["how"], places: readonly Place[], line: Line, copied = false): Hazard[] {
  const { workspace } = line;
  const { project } = workspace;
  const hazards: Hazard[] = [];
  const atRisk: string[] = [];
  for (const place of how === "create" ? [] : places) {
    if (isDevice(place.path) || line.hasMade(place.path) || (how !== "delete" && line.putsBack(place.path))) continue;
    const path = located(place, how, workspace);
    const region = place.climbs && !isWithin(path, project) ? "outside" : regionOf(path, workspace);
    if (region === "scratch") continue;
    if (place.unknown) {
      if (how === "delete" && !isBuildOutput(path, project)) hazards.push(UNKNOWN_PATH);
    } else if (region === "outside" && !workspace.isInWorktree?.(path)) {
      const isNew = copied && !path.includes(`${sep}.`) && workspace.kindOf(path) === "missing";
      if (!isNew) hazards.push(outside(how as keyof typeof VERBS, path, workspace));
    } else if (how === "edit" || how === "move" || isGenerated(path, project)) {
      // Nothing is lost.
    } else if (
      /[\\/]\.git([\\/]((objects|refs|logs|HEAD|\*)\b.*|index|packed-refs))?$/.test(path) &&
      isWithin(path, join(project, ".git"))
    ) {
      hazards.push({ pack: "files", does: "deletes the repository's history", safer: "Leave .git to git." });
    } else if (how !== "overwrite" || !line.read.has(place.path)) {
      const matches = place.glob ? workspace.matching(path) : [path];
      if (matches) atRisk.push(...matches.filter((match) => !isGenerated(match, project) && !line.hasMade(match)));
      else if (!isBuildOutput(path, project))
        hazards.push(...hazardOf("files", { kind: "unknown", paths: [path] }, how as Removal, workspace));
    }
  }
  const present = atRisk.filter((path) => workspace.kindOf(path) !== "missing");
  if (present.length === 0) return hazards;
  return [...hazards, ...hazardOf("files", workspace.lossIn(present, how as Removal), how as Removal, workspace)];
}
