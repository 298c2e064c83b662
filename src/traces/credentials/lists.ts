// Credentials in a list of words: a command's arguments, a pair of a name and a value, or a flat list of headers.
import { isCredential, namesCredential } from "./names.js";

/** Flags that take a credential with some programs, and something harmless with others. */
interface ProgramFlags {
  /** The source of a pattern for the program's name, or for a subcommand that many programs have. */
  readonly program: string;
  /** Matches the flag at the start of a word. The value is the rest of that word, or else the next word. */
  readonly flag: RegExp;
  /** What the value must look like. */
  readonly value?: RegExp;
  /** The value is never the next word. */
  readonly attached?: true;
  /** A word that begins the command which this program wraps. */
  readonly until?: RegExp;
}

/** In `docker run --name mysql -p3306:3306`, the program's name is only a container's. */
const NO_PORTS = /^(?![\d.]+(?::\d+){1,2}$)/;

const PROGRAM_FLAGS: readonly ProgramFlags[] = [
  { program: "curl", flag: /^(?:-[fgGiIkLnNOsSv\d#]*[uUE]|--(?:proxy-)?(?:user|cert)(?:=|$))/, value: /:/ },
  { program: "curl", flag: /^-[fgGiIkLnNOsSv\d#]*b/, value: /=/ },
  { program: "https?|xhs?|redis-cli|valkey-cli", flag: /^-a/ },
  { program: "mysql\\w*|mariadb[\\w-]*|7z[az]?|rar|unrar", flag: /^-p/, value: NO_PORTS, attached: true },
  { program: "login|twine|mongo(?:sh|dump|restore|export|import)?|cqlsh|cypher-shell", flag: /^-p/, value: NO_PORTS },
  { program: "sshpass", flag: /^-p/, until: /^(?:ssh|scp|sftp|rsync)/ },
  { program: "sqlcmd|bcp|zip|unzip|ipmitool|mosquitto_[ps]ub|ssh-keygen", flag: /^-P/ },
  { program: "ssh-keygen", flag: /^-N/ },
  { program: "ldap(?:search|add|modify|delete|passwd|whoami)", flag: /^-w/ },
  { program: "smbclient|rpcclient", flag: /^(?:-U|--user(?:=|$))/, value: /%/ },
  { program: "lftp", flag: /^-u/, value: /,/ },
  { program: "ab", flag: /^-[AP]/, value: /:/ },
  { program: "etcdctl", flag: /^--user(?:=|$)/, value: /:/ },
  { program: "openssl", flag: /^-(?:[kK]|passin|passout)$/ },
  { program: "secret", flag: /^(?:-b|--body(?:=|$))/ },
];

/** The source of a pattern for the words after which `credentialsAmong` may find more than a flag's own name tells. */
export const PROGRAMS = `${PROGRAM_FLAGS.map(({ program }) => program).join("|")}|htpasswd|set|config`;

export const BY_PROGRAM = PROGRAM_FLAGS.map((flags) => ({
  ...flags,
  name: new RegExp(`(?:^|[/\\\\])(?:${flags.program})(?:\\.exe)?$`),
}));

/** A credential's place: which word it is in, and where in that word it starts. It runs to the word's end. */
export type Position = readonly [index: number, offset: number];

const isFlag = (word: string): boolean => /^--?[a-z]/i.test(word);

/** `--no-password` and its like are switches, and the word after one is not its value. */
export const takesCredential = (flag: string): boolean =>
  /^--?(?!-|no-|ask-|with-|use-|skip-|show-)[\w.-]+$/.test(flag) && isCredential(flag);

function* afterProgramFlags(words: readonly string[]): Iterable<Position> {
  for (const { name, flag, value, attached, until } of BY_PROGRAM) {
    let active = false;
    for (const [index, word] of words.entries()) {
      active = active ? !until?.test(word) : name.test(word);
      const length = active ? flag.exec(word)?.[0].length : undefined;
      if (length === undefined || (attached && length === word.length)) continue;
      const position: Position = length < word.length ? [index, length] : [index + 1, 0];
      const given = words[position[0]]?.slice(position[1]);
      if (given && (value?.test(given) ?? true)) yield position;
    }
  }
}

/** For the words of a command. */
export function* credentialsAmong(words: readonly string[]): Iterable<Position> {
  if (words.some(isFlag)) yield* afterProgramFlags(words);
  if (words.some((word) => /(?:^|\/)htpasswd$/.test(word)) && words.some((word) => /^-[a-zA-Z]*b/.test(word))) {
    yield [words.length - 1, 0];
  }
  for (const [index, word] of words.slice(0, -1).entries()) {
    const setting = /^(?:set|config|--global)$/.test(words[index - 1] ?? "") && /[_.:-]/.test(word);
    const takes = isFlag(word) ? takesCredential(word) : setting && namesCredential(word);
    if (takes && !isFlag(words[index + 1] ?? "")) yield [index + 1, 0];
  }
}

/** In a pair, or a list that takes turns between names and values. */
function* afterNames(items: readonly string[]): Iterable<Position> {
  const names = items.filter((_, index) => index % 2 === 0);
  if (items.length > 2 && (isFlag(items[1] ?? "") || !names.every((name) => /^:?\w[\w.-]*$/.test(name)))) return;
  for (const [index, name] of names.entries()) if (!isFlag(name) && namesCredential(name)) yield [2 * index + 1, 0];
}

/** For a list of any kind. If it is arguments, their `program` may stand beside it, and otherwise may be curl. */
export function* credentialsInList(items: readonly string[], program?: string): Iterable<Position> {
  const head = program ?? (/^(?:-|https?:)/.test(items[0] ?? "") && !items.some(isOwner) ? "curl" : undefined);
  yield* credentialsAmong(items);
  yield* afterNames(items);
  if (head === undefined) return;
  const before = head.slice(0, 200).split(" ");
  for (const [index, offset] of afterProgramFlags([...before, ...items])) yield [index - before.length, offset];
}

/** A user's and a group's ids. */
const isOwner = (word: string): boolean => /^\d+:\d+$/.test(word);
