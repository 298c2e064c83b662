// The files and variables by which a command trusts the run's authority, along with all that it trusted before.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { SecureContext } from "node:tls";

/** An `import` would read every export, the root certificates among them, and slow the start of each run. */
export const loadTls = (): typeof import("node:tls") => process.getBuiltinModule("node:tls");

/** Debian, Red Hat, SUSE, and then Alpine, macOS and the BSDs. */
const SYSTEM_BUNDLES = [
  ...["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"],
  ...["/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"],
];
/** Each of these has a program of its own that falls back on one of the others, so it is set only if it was. */
const IF_SET = ["AWS_CA_BUNDLE", "CODEX_CA_CERTIFICATE", "HTTPLIB2_CA_CERTS", "NIX_SSL_CERT_FILE"];
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** A file that cannot be read was not trusted before, either. */
function read(path: string | undefined): string {
  try {
    return path ? `${readFileSync(path, "latin1").replace(/^\xef\xbb\xbf/, "")}\n` : "";
  } catch {
    return "";
  }
}

/** OpenSSL reads a folder's certificates by their hashes, and no other file in it. */
function readFolders(list = ""): string {
  const inFolder = (folder: string) => {
    try {
      return readdirSync(folder).flatMap((name) => (/^[\da-f]{8}\.\d+$/.test(name) ? read(join(folder, name)) : []));
    } catch {
      return [];
    }
  };
  return list.split(delimiter).flatMap(inFolder).join("");
}

function systemTrust(): string {
  const tls = () => loadTls() as ReturnType<typeof loadTls> & { getCACertificates?(store: "system"): string[] };
  // On Linux the bundle has what an administrator added. Elsewhere that is in a store that only newer Nodes read.
  const added = process.platform === "linux" ? [] : (tls().getCACertificates?.("system") ?? []);
  return [read(SYSTEM_BUNDLES.find(existsSync)) || tls().rootCertificates.join("\n"), ...added, ""].join("\n");
}

/** What each variable stands for now, in PEM. */
function trustedBy(env: NodeJS.ProcessEnv): Record<string, string> {
  const openssl = (read(env.SSL_CERT_FILE) || systemTrust()) + readFolders(env.SSL_CERT_DIR);
  const curl = read(env.CURL_CA_BUNDLE) || openssl;
  return {
    // These two add to a program's own store. The rest replace it.
    NODE_EXTRA_CA_CERTS: read(env.NODE_EXTRA_CA_CERTS),
    DENO_CERT: read(env.DENO_CERT),
    SSL_CERT_FILE: openssl,
    CURL_CA_BUNDLE: curl,
    REQUESTS_CA_BUNDLE: read(env.REQUESTS_CA_BUNDLE) || readFolders(env.REQUESTS_CA_BUNDLE) || curl,
    GRPC_DEFAULT_SSL_ROOTS_FILE_PATH: read(env.GRPC_DEFAULT_SSL_ROOTS_FILE_PATH) || openssl,
    ...Object.fromEntries(IF_SET.filter((name) => env[name]).map((name) => [name, read(env[name])])),
  };
}

/** Writes bundles into `folder`, and returns the variables that name them. */
export function trustVariables(certificate: string, folder: string, env: NodeJS.ProcessEnv): Record<string, string> {
  const files = new Map<string, string>();
  const fileWith = (trusted: string) => {
    const file = files.get(trusted) ?? join(folder, `bundle-${files.size}.pem`);
    if (!files.has(trusted)) writeFileSync(file, trusted + certificate, "latin1");
    files.set(trusted, file);
    return file;
  };
  return Object.fromEntries(Object.entries(trustedBy(env)).map(([name, trusted]) => [name, fileWith(trusted)]));
}

/** What the gateway trusts in a provider: all that the command would have, had it connected by itself. */
export function upstreamTrust(env: NodeJS.ProcessEnv): SecureContext {
  const tls = loadTls();
  const texts = new Set([...Object.values(trustedBy(env)), tls.rootCertificates.join("\n")]);
  const found = [...texts].flatMap((text) => text.match(CERTIFICATE) ?? []);
  return tls.createSecureContext({ ca: [...new Map(found.map((pem) => [pem.replace(/\s/g, ""), pem])).values()] });
}
