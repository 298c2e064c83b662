// Edits the text of a client's settings. Comments, layout and the user's own hooks stay as they are.

import jsonc, { type Node } from "jsonc-parser";
import { InputError } from "../../errors.js";
import { jsonLimitExceeded } from "../../text/json-limits.js";
import { isRecord } from "../../text/record.js";

export interface Entry {
  readonly event: string;
  readonly handler: object;
}

const OURS =
  /(?:killcord(?:\.cmd)?|dist\/cli\/(?:bin\.cjs|main\.js))["']? hook (?:claude-code|codex|gemini|copilot|cursor)\b/;

const isOurs = (handler: unknown): handler is object =>
  isRecord(handler) &&
  [handler.command, handler.bash, handler.powershell].some((line) => typeof line === "string" && OURS.test(line));

export class Settings {
  readonly #file: string;
  readonly #mark: string;
  readonly #grouped: boolean;
  #text: string;

  /** Where hooks are not `grouped`, each event has a plain list of them, and the file states its version. */
  constructor(file: string, text: string, grouped = true) {
    this.#grouped = grouped;
    this.#file = file;
    this.#mark = text.startsWith("\ufeff") ? "\ufeff" : "";
    this.#text = text.trim() === "" ? "{}\n" : text.slice(this.#mark.length);
  }

  get text(): string {
    return this.#mark + this.#text;
  }

  /** killcord's own hooks, in the file's order. */
  entries(): (Entry & { readonly node: Node })[] {
    const events = this.#member(this.#root(), "hooks", "object")?.children ?? [];
    return events.flatMap(({ children: [key, groups] = [] }) =>
      itemsOf(groups)
        .flatMap((item) => (this.#grouped ? itemsOf(jsonc.findNodeAtLocation(item, ["hooks"])) : [item]))
        .flatMap((node) => {
          const handler: unknown = jsonc.getNodeValue(node);
          return isOurs(handler) ? [{ event: key?.value, handler, node }] : [];
        }),
    );
  }

  isTrue(key: string): boolean {
    return jsonc.findNodeAtLocation(this.#root(), [key])?.value === true;
  }

  /** Ours go last, since Codex knows the hooks that its user has trusted by their places. */
  add({ event, handler }: Entry): void {
    if (!this.#grouped && !jsonc.findNodeAtLocation(this.#root(), ["version"]))
      this.#append(this.#root(), 1, "version");
    const root = this.#root();
    const hooks = this.#member(root, "hooks", "object");
    const groups = hooks && this.#member(hooks, event, "array");
    const group = this.#grouped ? { hooks: [handler] } : handler;
    if (groups) this.#append(groups, group);
    else if (hooks) this.#append(hooks, [group], event);
    else this.#append(root, { [event]: [group] }, "hooks");
  }

  /** Takes killcord's hooks out, and whatever held nothing else. */
  clear(): void {
    for (let node = this.entries()[0]?.node; node; node = this.entries()[0]?.node) {
      // A group is nothing without its hooks, whatever matcher it has.
      if (this.#grouped && isOnly(node)) node = node.parent?.parent?.parent ?? node;
      while (isOnly(node) && node.parent?.parent) node = node.parent.parent;
      this.#cut(node);
    }
  }

  #root(): Node {
    const excess = jsonLimitExceeded(jsonc.stripComments(this.#text));
    if (excess) throw this.#fault(`it ${excess}`);
    const errors: jsonc.ParseError[] = [];
    const root = jsonc.parseTree(this.#text, errors);
    if (errors[0]) {
      const line = this.#text.slice(0, errors[0].offset).split("\n").length;
      throw this.#fault(`line ${line} is not valid JSON (${jsonc.printParseErrorCode(errors[0].error)})`);
    }
    if (root?.type !== "object") throw this.#fault("it must hold a JSON object");
    return root;
  }

  #member(object: Node, key: string, type: "object" | "array"): Node | undefined {
    const [first, second] = object.children?.filter((property) => property.children?.[0]?.value === key) ?? [];
    const name = object.parent ? `hooks.${key}` : key;
    if (second) throw this.#fault(`it has "${name}" twice`);
    const value = first?.children?.[1];
    if (value && value.type !== type)
      throw this.#fault(`"${name}" must be ${type === "array" ? "a list" : "an object"}`);
    return value;
  }

  // jsonc-parser's own edits reformat the lines around them.
  #append(container: Node, value: unknown, key?: string): void {
    const unit = this.#text.match(/^[ \t]+(?=")/m)?.[0] ?? "  ";
    const outer = (this.#text.includes("\r\n") ? "\r\n" : "\n") + unit.repeat(jsonc.getNodePath(container).length);
    const item = `\n${key ? `"${key}": ` : ""}${JSON.stringify(value, null, unit)}`.replaceAll("\n", outer + unit);
    const close = endOf(container) - 1;
    const at = this.#text.slice(0, close).trimEnd().length;
    const last = container.children?.at(-1);
    this.#splice(at, at, !last && at === close ? item + outer : item);
    if (last) this.#splice(endOf(last), endOf(last), ",");
  }

  #cut(node: Node): void {
    const siblings = node.parent?.children ?? [];
    const previous = siblings[siblings.indexOf(node) - 1];
    const cutComma = (after: Node) => {
      const scanner = jsonc.createScanner(this.#text, true);
      scanner.setPosition(endOf(after));
      scanner.scan();
      this.#splice(scanner.getTokenOffset(), scanner.getPosition(), "");
    };
    if (!previous && siblings.length > 1) cutComma(node);
    const head = this.#text.slice(0, node.offset).trimEnd();
    // A comment on the line above would swallow what follows the node on its own line.
    const keepBreak =
      head.slice(head.lastIndexOf("\n") + 1).includes("//") && !/^\s*\n/.test(this.#text.slice(endOf(node)));
    this.#splice(keepBreak ? node.offset : head.length, endOf(node), "");
    if (previous) cutComma(previous);
  }

  #splice(from: number, to: number, text: string): void {
    this.#text = this.#text.slice(0, from) + text + this.#text.slice(to);
  }

  #fault(what: string): InputError {
    return new InputError(`${this.#file}: ${what}. Nothing was changed. Fix the file and run this again.`);
  }
}

function itemsOf(node: Node | undefined): Node[] {
  return (node?.type === "array" && node.children) || [];
}

function isOnly(node: Node): boolean {
  return node.parent?.children?.length === 1;
}

function endOf({ offset, length }: Node): number {
  return offset + length;
}
