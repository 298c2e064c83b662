// What the runs of one gate share: the user's redactor, and the couriers of their spans.
import { join } from "node:path";
import type { Ledger } from "../ledger/ledger.js";
import type { CaptureSettings } from "../policy/capture.js";
import { digest } from "../text/fingerprint.js";
import { type Capture, capturer, type Redactor } from "./capture.js";
import { Courier } from "./courier.js";

export class Tracing {
  readonly #home: string | undefined;
  readonly #redact: Redactor | undefined;
  readonly #captures = new WeakMap<CaptureSettings, Capture>();
  #couriers = new Map<Ledger, Map<string, Courier>>();

  /** Spans are spooled under `home`, if there is one. */
  constructor({ home, redact }: { readonly home?: string; readonly redact?: Redactor } = {}) {
    this.#home = home;
    this.#redact = redact;
  }

  /** The same couriers, for a run with a redactor of its own. */
  redacting(redact: Redactor): Tracing {
    const tracing = new Tracing({ home: this.#home, redact });
    tracing.#couriers = this.#couriers;
    return tracing;
  }

  captureOf(settings: CaptureSettings): Capture {
    const capture = this.#captures.get(settings) ?? capturer(settings, this.#redact);
    this.#captures.set(settings, capture);
    return capture;
  }

  /** Each agent has a spool of its own, since a key can deliver only its agent's spans. */
  courier(ledger: Ledger, agent: string): Courier {
    const couriers = this.#couriers.get(ledger) ?? new Map<string, Courier>();
    this.#couriers.set(ledger, couriers);
    const home = ledger.where === "memory" ? undefined : this.#home;
    const courier =
      couriers.get(agent) ?? new Courier(ledger, home && join(home, "spool", digest(`${ledger.where} ${agent}`)));
    couriers.set(agent, courier);
    return courier;
  }

  flush(): Promise<void> {
    return this.#each((courier) => courier.flush());
  }

  catchUp(): Promise<void> {
    return this.#each((courier) => courier.drain().catch(() => {}));
  }

  close(): Promise<void> {
    return this.#each((courier) => courier.close());
  }

  async #each(action: (courier: Courier) => Promise<void>): Promise<void> {
    const couriers = [...this.#couriers.values()].flatMap((byAgent) => [...byAgent.values()]);
    const failure = (await Promise.allSettled(couriers.map(action))).find((result) => result.status === "rejected");
    if (failure) throw failure.reason;
  }
}
