import { InputError } from "../../errors.js";
import { printable } from "../../text/printable.js";

/** `name` is as a URL spells it, and may start with `*.`. With no port, 80 and 443 are meant. */
export interface Host {
  readonly name: string;
  readonly port?: number;
}

const FORM = /^(\*\.)?(\[[\da-f:.]+\]|[\p{L}\p{N}_.-]+)(?::(\d{1,5}))?$/iu;
const LONGEST_NAME = 253;

/** One spelling for each host: lower case, punycode, dotted decimal, no final dot. */
export function readHost(text: string): Host | undefined {
  const [, star = "", name, digits] = FORM.exec(text) ?? [];
  if (name === undefined || !URL.canParse(`http://${name}`)) return undefined;
  const port = digits === undefined ? undefined : Number(digits);
  if (port !== undefined && (port < 1 || port > 65_535)) return undefined;
  const spelled = new URL(`http://${name}`).hostname.replace(/\.$/, "");
  return spelled.length > LONGEST_NAME ? undefined : { name: star + spelled, port };
}

export const LOCALHOST = ["localhost", "127.0.0.1", "[::1]"];

export const isLocalhost = ({ name }: Host): boolean => LOCALHOST.includes(name);

export function parseHost(text: string): Host {
  const host = readHost(text);
  if (!host) {
    throw new InputError(
      `--network "${printable(text)}" is not a host. Give off, open, or hosts such as example.com,*.example.org,localhost:5432.`,
    );
  }
  if (isLocalhost(host) && host.port === undefined) {
    throw new InputError(`--network ${host.name} needs a port, as in ${host.name}:3000.`);
  }
  return host;
}

export function isListed(hosts: readonly Host[], name: string, port: number): boolean {
  return hosts.some(
    (host) =>
      (host.name.startsWith("*.") ? name.endsWith(host.name.slice(1)) : name === host.name) &&
      (host.port === undefined ? port === 80 || port === 443 : port === host.port),
  );
}
