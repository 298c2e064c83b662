// Who may use a server. The ledger holds a key's hash, never the key.
import type { Act } from "./entities.js";

/** Each may do what those before it may. */
export const OPERATOR_ROLES = ["viewer", "operator", "admin"] as const;
export const ROLES = ["agent", ...OPERATOR_ROLES] as const;
export type Role = (typeof ROLES)[number];

export interface Principal {
  /** The key's id, which is no secret. */
  readonly id: string;
  readonly role: Role;
  /** An agent's name, or a person's. */
  readonly name: string;
  readonly expires?: number;
}

export interface Holder extends Principal {
  /** It is an agent's key that ended within the last day, whose runs must still receive a stop. */
  readonly ended?: true;
}

export interface Key extends Principal {
  readonly state: "active" | "expired" | "revoked";
  readonly at: number;
  readonly by: string;
  /** Tells it from the other keys of its name, such as by where it is used. */
  readonly note?: string;
  /** The id of the key that a rotation put in its place. */
  readonly replacedBy?: string;
}

/** An agent whose requests are refused, because the key that it has was revoked or has expired. */
export interface Lockout {
  readonly key: string;
  readonly state: "expired" | "revoked";
  /** When the key ended. */
  readonly at: number;
  /** The agent has another key that works, and a process still sends this one. */
  readonly partly: boolean;
}

/** A change that was asked for over HTTP. */
export interface KeyAct extends Act {
  /** The secret of the key or session that asks. */
  readonly credential?: string;
  /** With it, the same credential can send the request again, and gets the same answer. */
  readonly receipt?: string;
}

/** A new key, with its secret, which is shown this once. */
export interface IssuedKey extends Key {
  readonly key: string;
}

/** Spans of time are milliseconds from now. */
export interface Keyring {
  add(request: KeyAct & { role: Role; name: string; note?: string; expires?: number }): Promise<IssuedKey>;
  /** Replaces a key. The old one works for `grace` longer. The session that asks moves to the new key. */
  rotate(request: KeyAct & { id: string; grace?: number }): Promise<IssuedKey>;
  /** Also ends the sessions that the key began, and stops the runs that use it. */
  revoke(request: KeyAct & { id: string }): Promise<Key>;
  /** Newest first. */
  list(request: { before?: string; limit?: number }): Promise<Key[]>;
}

/** What only a server, or whoever has its database, can do. */
export interface ServerKeyring extends Keyring {
  holderOf(secret: string, kind: "key" | "session"): Promise<Holder | undefined>;
  /** Notes that an agent has sent a key that has ended. */
  recordRefusal(id: string): Promise<void>;
  /** A secret that signs in once. It dies with the key `parent`. */
  link(request: Pick<Principal, "role" | "name"> & { parent?: string }): Promise<{ secret: string; expires: number }>;
  /** Trades a link, which is spent, or an operator's token for a session. */
  signIn(secret: string): Promise<{ secret: string; holder: Principal } | undefined>;
  signOut(session: string): Promise<void>;
}

export const isKeySecret = (text: string): boolean => /^\s*kc[ao]_[\w-]{32}\s*$/.test(text);

/** The secret is in the fragment, which no proxy logs and no link preview spends. */
export const linkTo = (origin: string, secret: string): string => `${origin}/#link=${secret}`;
