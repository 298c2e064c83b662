import { createContext, useContext } from "react";
import type { Holder } from "../../src/ledger/keys.js";

export const Session = createContext<Holder | null>(null);

export type Needed = "operator" | "admin";

/** This only greys out controls. It is the server that refuses. */
export function useMay(needed: Needed): boolean {
  const role = useContext(Session)?.role;
  return role === "admin" || role === needed;
}
