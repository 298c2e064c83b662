// An operator's commands, for a program in another language. They are the `Killcord` class's own methods.
import { join } from "node:path";
import { InputError } from "../../errors.js";
import { homeFolder } from "../../host/home.js";
import { Operator } from "../../killcord/operator.js";
import { httpLedger } from "../../ledger/http/client.js";
import { httpKeyring } from "../../ledger/http/keyring.js";
import { keyringOn } from "../../ledger/keyring.js";
import { type Keyring, ROLES } from "../../ledger/keys.js";
import type { Ledger } from "../../ledger/ledger.js";
import { withoutKeySecret } from "../../ledger/rules/keys.js";
import { SqliteStore } from "../../ledger/sqlite/store.js";
import { durationOf } from "../../operations/durations.js";
import { actOf } from "../../operations/operator.js";
import { MAX_LISTED } from "../../operations/target.js";
import { printable } from "../../text/printable.js";
import type { Host } from "./host.js";
import type { Request } from "./requests.js";

type KeyOptions = Partial<Record<"role" | "expires" | "grace" | "note" | "reason", string>>;

class Commands extends Operator {
  constructor(
    private readonly ledger: Ledger,
    private readonly openKeyring: () => Promise<Keyring & { close(): unknown }>,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    // Nothing listens for events here.
    super({ ledger, env, feed: { deliver: async () => {} } });
  }

  async review(id: string) {
    const review = (await this.ledger.reviews({ id: String(id) })).find((each) => each.id === id);
    if (!review) throw new InputError(`There is no review "${printable(String(id))}". See: killcord reviews --all`);
    return review;
  }

  keys() {
    return this.#withKeyring((keyring) => keyring.list({ limit: MAX_LISTED }));
  }

  addKey(name: string, { role: typed, expires, note, reason }: KeyOptions) {
    const role = ROLES.find((each) => each === typed);
    if (!role) throw new InputError(`There is no role "${printable(String(typed))}". Use: ${ROLES.join(", ")}.`);
    const request = { ...actOf("keys", reason, this.env), name, role, note, expires: durationOf("expires", expires) };
    return this.#withKeyring((keyring) => keyring.add(request));
  }

  rotateKey(id: string, { grace, reason }: KeyOptions) {
    const request = {
      ...actOf("keys", reason, this.env),
      id: withoutKeySecret(id),
      grace: durationOf("grace", grace, 0),
    };
    return this.#withKeyring((keyring) => keyring.rotate(request));
  }

  revokeKey(id: string, { reason }: KeyOptions) {
    return this.#withKeyring((keyring) =>
      keyring.revoke({ ...actOf("keys", reason, this.env), id: withoutKeySecret(id) }),
    );
  }

  async #withKeyring<T>(use: (keyring: Keyring) => Promise<T>): Promise<T> {
    const keyring = await this.openKeyring();
    return use(keyring).finally(() => keyring.close());
  }
}

export async function operate(host: Host, request: Request<"operate">): Promise<unknown> {
  const env = { KILLCORD_RUN: host.parent ?? request.within };
  const carryOut = (commands: Commands) => Reflect.apply(commands[request.command], commands, request.args);
  const { api } = host;
  if (api) {
    const ledger = await httpLedger(api);
    try {
      return await carryOut(new Commands(ledger, () => httpKeyring(api), env));
    } finally {
      await ledger.close();
    }
  }
  if (!host.trusting) throw new InputError("An operator's commands cannot be used inside a sandbox.");
  const openKeyring = async () => {
    const store = new SqliteStore(join(homeFolder(request.env, request.home), "ledger.db"));
    return { ...keyringOn(store), close: () => store.close() };
  };
  return carryOut(new Commands(await host.ledgerFor(request), openKeyring, env));
}
