// The pack `credentials`: calls that show or copy what a credential file holds, or print a login token.
import { sep } from "node:path";
import type { Command } from "../shell/parse.js";
import type { Word } from "../shell/word.js";
import { Arguments, programIn, textsOf } from "./arguments.js";
import { readGit } from "./git.js";
import type { Hazard } from "./hazard.js";
import type { Place } from "./line.js";
import { shortName } from "./places.js";
import type { Workspace } from "./workspace.js";

const ANYWHERE = [
  /\/(\.env(rc)?([.-][\w.-]+)?|[\w-]+\.env|\.dev\.vars(\.\w+)?|\.secrets|secrets?\.(ya?ml|json|toml))$/,
  /\/([._]netrc|\.pgpass|\.my\.cnf|\.git-credentials|\.pypirc|\.vault-token|\.htpasswd|\.s3cfg|\.boto|kubeconfig)$/,
  /\/(\.?credentials(\.(json|toml|tfrc\.json))?|(service[-_]?account|client_secret)[\w.-]*\.json)$/,
  /\/id_(rsa|dsa|ecdsa|ed25519)\w*$|\.(pem|key|p8|p12|pfx|jks|keystore|kdbx|ppk|tfvars|tfstate(\.backup)?)$/,
  /\/\.ssh(\/[^/]*)?$|\/\.(aws|gnupg|azure|kube)(\/\*)?$|\/\.(gnupg|password-store|aws\/sso|aws\/cli)\//,
  /\/(\.kube\/config|\.docker\/config\.json|gh\/hosts\.yml|glab-cli\/config\.yml|rclone\/rclone\.conf|huggingface\/token)$/,
  /\/(\.codex|opencode|\.?composer|com\.vercel\.cli)\/auth\.json$|\/\.gemini\/oauth_creds\.json$/,
  /\/gcloud\/(\w*credentials|access_tokens)|\/\.azure\/\w*token|\/github-copilot\/(hosts|apps)\.json$/,
  /^\/etc\/g?shadow$|^\/proc\/\w+\/environ$/,
];
/** In a project, these hold settings. */
const AT_HOME = /^\/(\.npmrc|\.yarnrc\.yml|\.claude\.json|\.m2\/settings\.xml|\.gradle\/gradle\.properties)$/;
/** Most paths end here, which spares a hook the time to compile the other patterns. */
const SOURCE = /\.(pub|[cm]?[jt]sx?|py|md|go|rs|java|rb|c|h|cpp|css|html)$/;
const PUBLIC =
  /[._-](example|sample|template|tmpl|dist|defaults?|schema)(\.\w+)?$|\/\.ssh\/(config|known_hosts|authorized_keys)|\/(node_modules|site-packages|fixtures|testdata|etc\/ssl\/certs)\/|\/[\w.-]*(cert|chain|pub|public|bundle|\bca)\.pem$/;

function isCredential(path: string, home: string): boolean {
  const plain = (text: string) => text.replaceAll(sep, "/").toLowerCase();
  const name = plain(path);
  if (name.length > 4096 || SOURCE.test(name) || PUBLIC.test(name)) return false;
  return (
    ANYWHERE.some((pattern) => pattern.test(name)) ||
    (path.startsWith(home) && AT_HOME.test(plain(path.slice(home.length))))
  );
}

export function credentialHazards(places: readonly Place[], workspace: Workspace): Hazard[] {
  const found = places.flatMap(({ path, glob }) => {
    const matches = glob && !path.includes("**") ? (workspace.matching(path) ?? []) : [];
    const names = glob ? [...matches, path.replace(/\.?\*+$/, ""), path] : [path, workspace.locate(path)];
    // A folder of source code may be called credentials.
    const isSecret = (name: string) =>
      isCredential(name, workspace.home) && (workspace.kindOf(name) !== "folder" || /[\\/]\.(?!env)\w+$/.test(name));
    return [...new Set(names)].find(isSecret) ?? [];
  });
  if (found.length === 0) return [];
  const names = [...new Set(found)].map((path) => shortName(path, workspace));
  const safer = "Let the program load it by itself, or ask the user for the one value that you need.";
  return [{ pack: "credentials", does: "reads {}, which may hold credentials", names, safer }];
}

const PRINTS_TOKEN =
  /^(gh auth (token|status.* (-t|--show-token))|glab auth status.* (-t|--show-token)|gcloud auth .*print-\w+-token|az account get-access-token|aws (configure (export-credentials|get \S*(secret|token)\S*)|sts get-session-token|ecr get-login-password)|heroku auth:token|(fly|flyctl|hf) auth token|vault print token|security find-\w+-password.* -[wg])( |$)/;

/** A command that prints the user's login. One whose output goes into a variable or another command shows nothing. */
export function tokenHazards(command: Command, line: string): Hazard[] {
  const text = [programIn(command), ...textsOf(command.words.slice(1))].join(" ");
  if (!PRINTS_TOKEN.test(text)) return [];
  const [program] = text.split(" ");
  const isUsed = new RegExp(`(\\$\\(|\`) *${program} |\\b${program} [^;&\\n|]*(\\|(?!\\|)|>(?<!2>) */dev/null)`).test(
    line,
  );
  const safer = "Pass it on without printing it, as in TOKEN=$(COMMAND).";
  return isUsed ? [] : [{ pack: "credentials", does: "prints a login token", safer }];
}

const SHOWS =
  /^(cat|bat|batcat|tac|nl|head|tail|less|more|view|vim?|nvim|nano|strings|xxd|od|hexdump|base(32|64)|cut|sort|uniq|paste|rev|fold|column|comm|diff|cmp|tar|zip|7z|gzip|pbcopy|xclip|openssl|type|get-content)$/;
const SEARCHES = /^([ef]?grep|rg|ag|ack|g?sed|[gm]?awk|jq|yq)$/;
const GREP_VALUED = /^(-[efABCmgt]|--(regexp|file|glob|include|exclude|exclude-dir|type))$/;

/** The files whose content `command` shows, copies or sends. A program that only uses a file is not among these. */
export function readBy(command: Command, line: string): Word[] {
  const sources = /^(source|\.)$/.test(programIn(command));
  const files = sources ? command.words.slice(1, 2) : shownBy(command);
  if (files.length === 0 || !(sources || line.includes("$("))) return files;
  // Loading a file of variables shows nothing, unless the line goes on to print them.
  if (/\b(printenv|env *($|[|;])|echo [^;&|]*\$[{A-Z])/.test(line.replaceAll(".env", ""))) return files;
  const rest = line.replace(/\b(export|env) +"?\$\([^()]*\)/g, "");
  return sources ? [] : files.filter(({ text }) => rest.includes(text) || !line.includes(text));
}

/** A pattern for `grep -o` that finds the names of variables, and none of their values. */
const NAMES_ONLY = /^\^(\[[\w-]+\]|\[\^=\]|\\w)+(\*|\\?\+)=$/;

function shownBy(command: Command): Word[] {
  const program = programIn(command);
  const words = command.words.slice(1);
  const after = (mark: RegExp) =>
    words.flatMap((word) => (mark.test(word.text) ? { ...word, text: word.text.replace(mark, "") } : []));
  const own = (): Word[] => {
    if (SHOWS.test(program)) return new Arguments(words, /^(--exclude|-out|-keyout)$/).operands;
    if (SEARCHES.test(program)) {
      const greps = !/(sed|awk|q)$/.test(program);
      const valued = greps ? GREP_VALUED : /^-[efFv]$/;
      const args = new Arguments(words, program.endsWith("q") ? undefined : valued);
      if (program.endsWith("q")) return args.operands.slice(1).filter(({ text }) => !/^\.(?![./]|env|dev)/.test(text));
      if (greps ? args.has("-q", "-l", "-L", "-c", "--quiet", "--count", "--files") : args.has("-i")) return [];
      if (greps && args.has("-o") && NAMES_ONLY.test(args.operands[0]?.text ?? "")) return [];
      return [
        ...args.operands.slice(args.has("-e", "-f", "--regexp") ? 0 : 1),
        ...args.values("--include", "-g", "--glob"),
      ];
    }
    if (/^(cp|scp|rsync)$/.test(program)) return new Arguments(words, /^(-[ieP]|--exclude)$/).operands.slice(0, -1);
    if (program === "dd") return after(/^if=/);
    if (program === "curl")
      return [...after(/^[\w=-]*@/), ...new Arguments(words, /^(-T|--upload-file)$/).values("-T", "--upload-file")];
    if (program !== "git") return [];
    const { verb, args } = readGit(command);
    if (!/^(show|diff|blame|cat-file)$/.test(verb) || args.has("--stat", "--name-only")) return [];
    return args.operands.map((word) => ({ ...word, text: word.text.replace(/^[^:]+:/, "") }));
  };
  return [...(program === "wc" ? [] : (command.reads ?? [])), ...own()];
}
