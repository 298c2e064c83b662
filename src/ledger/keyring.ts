import type { ServerKeyring } from "./keys.js";
import {
  addKey,
  holderOf,
  listKeys,
  makeLink,
  recordRefusal,
  revokeKeys,
  rotateKey,
  signIn,
  signOut,
} from "./rules/keys.js";
import { once } from "./rules/receipts.js";
import type { Store } from "./store.js";

export function keyringOn(store: Store): ServerKeyring {
  return {
    add: (request) => store.transact("operator", (tx) => addKey(tx, request)),
    rotate: (request) => store.transact("operator", (tx) => rotateKey(tx, request)),
    revoke: (request) => store.transact("operator", (tx) => once(tx, request.receipt, () => revokeKeys(tx, request))),
    list: (request) => store.transact("read", (tx) => listKeys(tx, request)),
    holderOf: (secret, kind) => store.transact("read", (tx) => holderOf(tx, secret, kind)),
    recordRefusal: (id) => store.transact("agent", (tx) => recordRefusal(tx, id), { briefly: true }),
    link: (request) => store.transact("agent", (tx) => makeLink(tx, request)),
    signIn: (secret) => store.transact("agent", (tx) => signIn(tx, secret)),
    signOut: (session) => store.transact("agent", (tx) => signOut(tx, session)),
  };
}
