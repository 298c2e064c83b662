import { InputError, messageOf, Unavailable } from "../../errors.js";
import type { IssuedKey, Key, Keyring } from "../keys.js";
import { Endpoint } from "./endpoint.js";
import { errorOf, type Failure } from "./protocol.js";

export interface OpenKeyring extends Keyring {
  readonly where: string;
  /** A link that signs in as whoever opened it. */
  link(): Promise<{ link: string }>;
  close(): unknown;
}

/** The keys of the server at `KILLCORD_URL`. Each request is sent once. */
export async function httpKeyring(env: NodeJS.ProcessEnv): Promise<OpenKeyring> {
  const endpoint = await Endpoint.from(env);
  const { where } = endpoint;

  async function ask<T>(method: string, path: string, body?: object): Promise<T> {
    const answer = await endpoint.send(method, `/api/v1/${path}`, body && JSON.stringify(body)).catch((error) => {
      throw new Unavailable(
        `The server at ${where} did not answer: ${messageOf(error)}. See what it has: killcord keys`,
      );
    });
    if (answer.status !== 200) throw errorOf(answer.status, answer.body as Failure, where);
    return answer.body as T;
  }

  function at(id: string): string {
    if (/^\.{0,2}$/.test(id)) throw new InputError("Give a key's id. See: killcord keys");
    return `keys/${encodeURIComponent(id)}`;
  }

  return {
    where,
    add: ({ by: _, ...request }) => ask<IssuedKey>("POST", "keys", request),
    rotate: ({ by: _, id, ...request }) => ask<IssuedKey>("POST", `${at(id)}/rotate`, request),
    revoke: ({ by: _, id, ...request }) => ask<Key>("POST", `${at(id)}/revoke`, request),
    async list({ before, limit = 1000 }) {
      const query = new URLSearchParams({ limit: String(limit), ...(before && { cursor: before }) });
      return (await ask<{ items: Key[] }>("GET", `keys?${query}`)).items;
    },
    link: () => ask("POST", "session/link", {}),
    close: () => endpoint.close(),
  };
}
