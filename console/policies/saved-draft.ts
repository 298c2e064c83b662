/** A policy that is being written. Its id is the address of its wizard. */
export interface Draft {
  readonly name: string;
  readonly text: string;
  readonly group: string;
  readonly note: string;
  /** The version, and the group, that the edit began from. */
  readonly base: number;
  readonly baseGroup: string;
  /** When it was last edited. */
  readonly at?: number;
}
