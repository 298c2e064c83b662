import type * as Cel from "@marcbachmann/cel-js";
import { narrowed } from "../../text/json.js";
import { lazily } from "../library.js";

export type Literal = string | number | boolean | null;
export type Binary = "==" | "!=" | "<" | "<=" | ">" | ">=" | "in" | "+" | "-" | "*" | "/" | "%";

/** A parsed expression as plain JSON. `text` is the node's own source, by which messages name a field. */
export type Tree = { readonly text: string } & (
  | { readonly op: "value"; readonly value: Literal }
  /** A whole number that a double cannot hold. */
  | { readonly op: "bigint"; readonly digits: string }
  | { readonly op: "id"; readonly name: string }
  | { readonly op: "get"; readonly of: Tree; readonly key: Tree; readonly optional: boolean }
  /** A method's receiver is its first argument. */
  | { readonly op: "call"; readonly name: string; readonly method: boolean; readonly args: readonly Tree[] }
  | { readonly op: "list"; readonly items: readonly Tree[] }
  | { readonly op: "map"; readonly entries: readonly (readonly [Tree, Tree])[] }
  | { readonly op: "!" | "negate"; readonly of: Tree }
  | { readonly op: "?:"; readonly test: Tree; readonly yes: Tree; readonly no: Tree }
  | { readonly op: Binary | "&&" | "||"; readonly left: Tree; readonly right: Tree }
);

/** The expression is wrong whatever the action. */
export class BadExpression extends Error {}

const MAX_DEPTH = 1000;
const TOO_DEEP = `It has over ${MAX_DEPTH} operators in a row. Use a list, as in: args.id in [1, 2].`;
/** Each operator of a chain would otherwise keep all the source before it. */
const LONGEST_TEXT = 200;

const cel = lazily<typeof Cel>("cel");
let parser: Cel.Environment | undefined;

/** Slips that come from other languages, looked for outside string literals. */
const COMMON_MISTAKES: readonly (readonly [RegExp, string])[] = [
  [/[“”‘’]/, 'Use straight quotes: ".'],
  [/[=!]==/, "Write == or !=."],
  [/=[<>]/, "Write <= or >=."],
  [/(?<![=!<>])=(?!=)/, "Write == to compare."],
  [/\bnot\s+in\b/i, "Write !(x in list)."],
  [/\band\b|(?<!&)&(?!&)/i, "Write && for and."],
  [/\bor\b|(?<!\|)\|(?!\|)/i, "Write || for or."],
  [/\bnot\b/i, "Write ! for not, and put the whole condition in quotes."],
  [/\$\d|\d[,_]\d{3}\b/, "Write numbers as bare digits, such as 1000."],
  [/["']/, 'A quote is not closed. In YAML " #" starts a comment unless the whole condition is in quotes.'],
];

function hintFor(source: string): string {
  const code = source.replace(/"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'/g, "0");
  const mistake = COMMON_MISTAKES.find(([pattern]) => pattern.test(code))?.[1];
  if (mistake) return mistake;
  if (/\\[^\\"'nrt]/.test(source)) return 'Write a pattern with backslashes as a raw string: r"\\d+".';
  return 'Conditions are CEL, such as: args.cents <= 50000 && args.currency == "USD"';
}

function literal(value: unknown, text: string): Tree {
  if (value instanceof Uint8Array) throw new BadExpression(`${text} is bytes, which no argument is. Drop the b.`);
  if (typeof value !== "bigint" && (typeof value !== "object" || value === null))
    return { op: "value", text, value: value as Literal };
  const whole = narrowed(value.valueOf() as bigint);
  return typeof whole === "number" ? { op: "value", text, value: whole } : { op: "bigint", text, digits: `${whole}` };
}

function plain(node: Cel.ASTNode, depth: number): Tree {
  if (depth > MAX_DEPTH) throw new BadExpression(TOO_DEEP);
  const sub = (child: Cel.ASTNode) => plain(child, depth + 1);
  const whole = node.input.slice(node.start, node.end);
  const text = whole.length > LONGEST_TEXT ? `${whole.slice(0, LONGEST_TEXT)}…` : whole;
  switch (node.op) {
    case "value":
      return literal(node.args, text);
    case "id":
      return { op: "id", text, name: node.args };
    case ".":
    case ".?": {
      const key = { op: "value", text: node.args[1], value: node.args[1] } as const;
      return { op: "get", text, of: sub(node.args[0]), key, optional: node.op === ".?" };
    }
    case "[]":
    case "[?]":
      return { op: "get", text, of: sub(node.args[0]), key: sub(node.args[1]), optional: node.op === "[?]" };
    case "call":
      return { op: "call", text, name: node.args[0], method: false, args: node.args[1].map(sub) };
    case "rcall":
      return { op: "call", text, name: node.args[0], method: true, args: [node.args[1], ...node.args[2]].map(sub) };
    case "list":
      return { op: "list", text, items: node.args.map(sub) };
    case "map":
      return { op: "map", text, entries: node.args.map(([key, value]) => [sub(key), sub(value)]) };
    case "!_":
    case "-_":
      return { op: node.op === "!_" ? "!" : "negate", text, of: sub(node.args) };
    case "?:":
      return { op: "?:", text, test: sub(node.args[0]), yes: sub(node.args[1]), no: sub(node.args[2]) };
    default:
      return { op: node.op, text, left: sub(node.args[0]), right: sub(node.args[1]) };
  }
}

export function parseTree(source: string): Tree {
  parser ??= new (cel().Environment)({ enableOptionalTypes: true, limits: { maxListElements: 10_000 } });
  try {
    return plain(parser.parse(source).ast, 0);
  } catch (error) {
    if (error instanceof RangeError) throw new BadExpression(TOO_DEEP);
    if (!(error instanceof cel().ParseError)) throw error;
    const place = error.range ? ` at character ${error.range.start + 1}` : "";
    throw new BadExpression(`${error.summary}${place}. ${hintFor(source.slice(0, 4000))}`);
  }
}
