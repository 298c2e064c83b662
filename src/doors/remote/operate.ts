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

const NO_SNAPSHOTS =
  "A rollback needs the killcord command, on the machine that has the run's snapshots. Put it on the PATH, or set KILLCORD_BIN.";

class Commands extends Operator {
  constructor(
    private readonly ledger: Ledger,
    private readonly openKeyring: () => Promise<Keyring & { close(): unknown }>,
    private readonly env: NodeJS.ProcessEnv,
    caller: { readonly cwd: string; readonly ledgerOnly: boolean },
  ) {
    // Nothing listens for events here.
    super({ ledger, env, ...caller, feed: { deliver: async () => {} } });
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

  async carryOut({ command, args }: Request<"operate">): Promise<unknown> {
    const given = args.map((arg) => arg ?? undefined);
    return Reflect.apply(this[command], this, given);
  }

  async #withKeyring<T>(use: (keyring: Keyring) => Promise<T>): Promise<T> {
    const keyring = await this.openKeyring();
    return use(keyring).finally(() => keyring.close());
  }
}

export async function operate(host: Host, request: Request<"operate">): Promise<unknown> {
  const env = { KILLCORD_RUN: host.parent ?? request.within };
  const [{ api }, { cwd }] = [host, request];
  if (api) {
    if (request.command === "rollback") throw new InputError(NO_SNAPSHOTS);
    const ledger = await httpLedger(api);
    try {
      return await new Commands(ledger, () => httpKeyring(api), env, { cwd, ledgerOnly: true }).carryOut(request);
    } finally {
      await ledger.close();
    }
  }
  if (!host.trusting) throw new InputError("An operator's commands cannot be used inside a sandbox.");
  const home = homeFolder(request.env, request.home);
  const openKeyring = async () => {
    const store = new SqliteStore(join(home, "ledger.db"));
    return { ...keyringOn(store), close: () => store.close() };
  };
  const here = { ...host.env, ...env, KILLCORD_HOME: home };
  // A supervisor that signalled its own command would wait for itself to record the kill.
  const ledgerOnly = host.parent !== undefined;
  return new Commands(await host.ledgerFor(request), openKeyring, here, { cwd, ledgerOnly }).carryOut(request);
}
