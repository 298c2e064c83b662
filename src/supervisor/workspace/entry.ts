import type { RawPath } from "./raw-path.js";

/** Why something is not covered. */
export type Gap = "large" | "ignored" | "overflow" | "unreadable" | "special" | "repository" | "own";

interface Owned {
  readonly uid: number;
  readonly gid: number;
}

export interface FileEntry extends Owned {
  readonly kind: "file";
  readonly mode: number;
  /** Git's id of the content. */
  readonly id: string;
  readonly size: number;
  readonly ino: number;
  readonly mtime: number;
  /** 0 when the file was read so soon after a write that another write could leave its times the same. */
  readonly ctime: number;
}

export interface GapEntry {
  readonly kind: "gap";
  readonly why: Gap;
  readonly folder: boolean;
  /** Differs when a file that is not covered has been changed. */
  readonly stamp?: string;
}

export type Entry =
  | FileEntry
  | GapEntry
  | (Owned & { readonly kind: "folder"; readonly mode: number })
  | (Owned & { readonly kind: "link"; readonly target: string });

/** Whether a rollback would see no difference. `undefined` is a path where nothing is. */
export function same(a: Entry | undefined, b: Entry | undefined): boolean {
  if (a === b) return true;
  switch (a?.kind) {
    case undefined:
      return false;
    case "file":
      return b?.kind === "file" && a.id === b.id && a.mode === b.mode;
    case "folder":
      return b?.kind === "folder" && a.mode === b.mode;
    case "link":
      return b?.kind === "link" && a.target === b.target;
    case "gap":
      return b?.kind === "gap" && a.folder === b.folder && a.stamp === b.stamp;
  }
}

export const isFolder = (entry: Entry | undefined): boolean =>
  entry?.kind === "folder" || (entry?.kind === "gap" && entry.folder);

/** One change to the folder. */
export interface Step {
  readonly path: RawPath;
  readonly from: Entry | undefined;
  readonly to: Entry | undefined;
}
