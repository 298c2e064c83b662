export const LONGEST_NAME = 256;

/** A name as every ledger can store it. */
export const clipped = (name: string): string => name.slice(0, LONGEST_NAME).replace(/[\0\p{Cs}]/gu, "\ufffd");
