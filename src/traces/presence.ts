// Tells the ledger every 10 seconds that this process guards an agent, and which graph it runs.
import { hostname } from "node:os";
import type { Ledger } from "../ledger/ledger.js";
import { newId } from "../ledger/rules/settings.js";
import type { Heartbeat } from "../ledger/traces.js";
import type { Topology } from "./topology.js";

const HEARTBEAT = 10_000;

export interface Announcement {
  readonly agent: string;
  readonly door: string;
  readonly topology?: Topology;
  /** The agent's process, if it is not this one. */
  readonly process?: { readonly host: string; readonly pid: number };
}

/** A gate. An app may open one for each request, so all that say the same to one ledger share one heartbeat. */
export interface Member {
  readonly ledger: Ledger;
  readonly policy: { readonly version: string };
}

const presences = new Map<string, Presence>();

export class Presence {
  /** Resolves once the first heartbeat has been tried. */
  readonly announced: Promise<void>;
  readonly #key: string;
  readonly #announcement: Announcement;
  readonly #instance = newId();
  readonly #members = new Set<Member>();
  readonly #timer: NodeJS.Timeout;
  #wantsGraph = true;

  static join(member: Member, announcement: Announcement): Presence {
    const { agent, door, topology } = announcement;
    const { where } = member.ledger;
    const key = JSON.stringify([
      where === "memory" ? newId() : where,
      agent,
      door,
      topology?.digest,
      announcement.process,
    ]);
    const presence = presences.get(key) ?? new Presence(key, announcement, member);
    presences.set(key, presence);
    presence.#members.add(member);
    return presence;
  }

  private constructor(key: string, announcement: Announcement, first: Member) {
    this.#key = key;
    this.#announcement = announcement;
    this.announced = this.#beat(first);
    this.#timer = setInterval(() => {
      const newest = [...this.#members].at(-1);
      if (newest) void this.#beat(newest);
    }, HEARTBEAT).unref();
  }

  async leave(member: Member): Promise<void> {
    if (!this.#members.delete(member) || this.#members.size > 0) return;
    presences.delete(this.#key);
    clearInterval(this.#timer);
    await this.announced;
    await this.#beat(member, true);
  }

  async #beat({ ledger, policy }: Member, leaving?: true): Promise<void> {
    const { agent, door, topology } = this.#announcement;
    const { host, pid } = this.#announcement.process ?? { host: hostname(), pid: process.pid };
    const beat: Heartbeat = {
      ...{ agent, door, instance: this.#instance, host, pid, policy: policy.version, leaving },
      topology: topology?.digest,
      graph: this.#wantsGraph ? topology?.graph : undefined,
    };
    try {
      this.#wantsGraph = (await ledger.heartbeat(beat)).wantsGraph;
    } catch {
      // The agent then shows as not connected, which is so. The next heartbeat tries again.
    }
  }
}
