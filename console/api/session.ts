import { createContext, useContext } from "react";
import type { Principal, Role } from "../../src/ledger/keys.js";

export const Session = createContext<Principal | null>(null);

export type RequiredRole = Exclude<Role, "agent">;

/** This only greys out controls. It is the server that refuses. */
export function useHasRole(needed: RequiredRole): boolean {
  const role = useContext(Session)?.role;
  return role === "admin" || role === needed || needed === "viewer";
}
