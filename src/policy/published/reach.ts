import type { Scope } from "../../decision.js";
import { fitsAnyGlob } from "../../text/glob.js";

/** The actions in front of which a published policy stands. What is left out narrows nothing. */
export interface Reach {
  /** The node itself, and the calls made in it. */
  readonly node?: string;
  readonly exceptNodes?: readonly string[];
  readonly scopes?: readonly Scope[];
  /** Globs over actions' names. */
  readonly names?: readonly string[];
}

export interface Placed {
  readonly scope: Scope;
  readonly name: string;
  readonly node?: string;
}

export function inReach({ node, exceptNodes, scopes, names }: Reach, action: Placed): boolean {
  const here = action.scope === "node" ? action.name : action.node;
  if (node !== undefined && here !== node) return false;
  if (here !== undefined && exceptNodes?.includes(here)) return false;
  return (!scopes || scopes.includes(action.scope)) && (!names || fitsAnyGlob(names, action.name));
}

export const isWhole = ({ node, exceptNodes, scopes, names }: Reach): boolean =>
  !(node !== undefined || exceptNodes || scopes || names);
