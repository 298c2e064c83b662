import { InputError } from "../../errors.js";
import { httpKeyring, type OpenKeyring } from "../../ledger/http/keyring.js";
import { keyringOn } from "../../ledger/keyring.js";
import { type IssuedKey, type Key, linkTo, ROLES, type Role } from "../../ledger/keys.js";
import { withoutKeySecret } from "../../ledger/rules/keys.js";
import { durationOf } from "../../operations/durations.js";
import { actOf, operatorName } from "../../operations/operator.js";
import { MAX_LISTED } from "../../operations/target.js";
import { formatDuration } from "../../text/duration.js";
import { printable } from "../../text/printable.js";
import { shellWord } from "../../text/shell-word.js";
import { defineCommand } from "../command.js";
import { DATABASE_FLAG, openStore } from "../database.js";
import { JSON_FLAG, REASON_FLAG } from "../operator-options.js";
import { print, printJson, tell } from "../output.js";
import { DEFAULT_PORT, originOf } from "../server-address.js";
import { table } from "../table.js";
import { count, timestamp } from "../views/format.js";

/** The flags that each form takes, besides --database and --json. */
const FORMS: Readonly<Record<string, readonly string[]>> = {
  list: [],
  add: ["role", "note", "expires", "reason"],
  rotate: ["grace", "reason"],
  revoke: ["reason"],
  link: ["url"],
};

/** Whoever has the database itself needs no token, which is how the first admin gets one. */
async function openKeys(database: string | undefined, url: string | undefined): Promise<OpenKeyring> {
  if (process.env.KILLCORD_URL && database === undefined) {
    if (url !== undefined) throw new InputError("--url is for a link made from the database. A server knows its own.");
    return httpKeyring(process.env);
  }
  const origin = originOf(url ?? `http://127.0.0.1:${DEFAULT_PORT}`);
  const store = await openStore(database);
  const keyring = keyringOn(store);
  const link = async () => {
    const { secret } = await keyring.link({ role: "admin", name: operatorName() });
    return { link: linkTo(origin, secret) };
  };
  return { ...keyring, where: store.where, link, close: () => store.close() };
}

function roleOf(typed = "agent"): Role {
  const role = ROLES.find((each) => each === typed);
  if (!role) throw new InputError(`There is no role "${printable(typed)}". Use: ${ROLES.join(", ")}.`);
  return role;
}

function show(issued: IssuedKey, where: string, json: boolean | undefined): void {
  if (json) printJson(issued);
  else print(issued.key);
  const whose = printable(`the ${issued.role} ${issued.name}, in ${where}`);
  tell(`Added a key for ${whose}. Its id is ${issued.id}.`);
  tell("Set the key as KILLCORD_KEY. killcord cannot show it again.");
}

async function adviceAfterRevoking(keys: OpenKeyring, { name }: Key): Promise<string> {
  const all = await keys.list({ limit: MAX_LISTED });
  const others = all.filter((key) => key.role === "agent" && key.name === name && key.state === "active").length;
  const left = others === 0 ? "The agent has no other key." : `The agent still has ${count(others, "working key")}.`;
  return `killcord is stopping the runs that use this key. ${left}
To check that they have ended: killcord status ${shellWord(`agent:${name}`)}`;
}

export default defineCommand({
  usage: `keys
keys add NAME [--role R] [--note N] [--expires D]
keys rotate NAME|ID|SECRET [--grace D]
keys revoke NAME|ID|SECRET
keys link [--url URL]`,
  about: `An agent's key acts for that agent alone. A person's has the role viewer, operator or admin.
With KILLCORD_URL it asks that server, as an admin. Otherwise it opens the server's database itself.
"revoke" also stops the runs that use the key. "rotate" aborts no call in progress.
"link" prints an address that signs a browser in once.`,
  options: {
    role: { type: "string", value: "R", about: "agent (the default), viewer, operator or admin" },
    note: { type: "string", value: "N", about: "Tells this key from the others of its name, such as eu-west" },
    expires: { type: "string", value: "D", about: "The key ends after this long, such as 90d" },
    grace: { type: "string", value: "D", about: "The old key works for this long. Default: it ends at once" },
    url: { type: "string", value: "URL", about: "Where the server is reached, for a link made from its database" },
    ...REASON_FLAG,
    ...DATABASE_FLAG,
    ...JSON_FLAG,
  },
  arity: [0, 2],
  async run({ values, positionals: [form = "list", name] }) {
    const keysAct = actOf("keys", values.reason);
    const takes = Object.hasOwn(FORMS, form) ? FORMS[form] : undefined;
    if (!takes || takes.includes("reason") !== (name !== undefined)) {
      throw new InputError("Use: keys, keys add NAME, keys rotate NAME, keys revoke NAME or keys link.");
    }
    const stray = Object.keys(values).find((flag) => ![...takes, "database", "json"].includes(flag));
    if (stray) throw new InputError(`"keys ${form}" takes no --${stray}.`);
    const { json } = values;
    const act = { ...keysAct, id: withoutKeySecret(name ?? "") };
    const keys = await openKeys(values.database, values.url);
    try {
      if (form === "add") {
        const expires = durationOf("--expires", values.expires);
        show(
          await keys.add({ ...keysAct, name: name ?? "", note: values.note, role: roleOf(values.role), expires }),
          keys.where,
          json,
        );
      } else if (form === "rotate") {
        const grace = durationOf("--grace", values.grace, 0);
        const issued = await keys.rotate({ ...act, grace });
        show(issued, keys.where, json);
        tell(grace ? `The old key stops working within ${formatDuration(grace)}.` : "The old key has stopped working.");
        if (issued.role === "agent") tell("Its calls in progress continue. To abort them, revoke the old key.");
      } else if (form === "revoke") {
        const key = await keys.revoke(act);
        if (json) printJson(key);
        else print(printable(`Revoked key ${key.id} of the ${key.role} ${key.name}, in ${keys.where}.`));
        if (key.role === "agent") tell(await adviceAfterRevoking(keys, key));
      } else if (form === "link") {
        const { link } = await keys.link();
        if (json) printJson({ link });
        else print(printable(link));
        tell("It signs one browser in, within 15 minutes.");
      } else {
        const list = await keys.list({ limit: MAX_LISTED });
        const rows = list.map((key) => [
          key.id,
          key.name,
          key.role,
          key.state,
          timestamp(key.at),
          key.by,
          key.expires && timestamp(key.expires),
          key.note,
        ]);
        if (json) printJson(list);
        else if (list.length > 0) print(table(rows, ["ID", "NAME", "ROLE", "STATE", "ADDED", "BY", "ENDS", "NOTE"]));
        else tell(`There is no key in ${printable(keys.where)}. To add one: killcord keys add AGENT`);
      }
    } finally {
      await keys.close();
    }
  },
});
