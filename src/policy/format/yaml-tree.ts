// Parses YAML within bounds. Left to itself, the library takes a gigabyte for a few megabytes of short items, runs out
// of stack on deep ones, and takes time that grows with the square of the keys or aliases.

import type * as Yaml from "yaml";
import { narrowed } from "../../text/json.js";
import { lazily } from "../library.js";

export const yaml = lazily<typeof Yaml>("yaml");

const MAX_TOKENS = 200_000;
const MAX_DEPTH = 200;
const MAX_ALIASES = 5000;
/** In characters, with each alias written out. Any other value counts as the memory that it takes. */
const LARGEST_EXPANDED = 16_000_000;
const PER_VALUE = 50;

export const QUOTE_IT = "Put the whole value in single quotes, as in: when: '!called(\"login\")'";

/** Makes the error for a fault at an offset. With a `code`, the fault is one that YAML itself has a name for. */
export type Refuse = (offset: number, message: string, code?: string) => Error;

function* tokensOf(text: string, refuse: Refuse): Generator<Yaml.CST.Token> {
  const parser = new (yaml().Parser)();
  let count = 0;
  for (const lexeme of new (yaml().Lexer)().lex(text)) {
    if (++count > MAX_TOKENS) throw refuse(parser.offset, `The file passes ${MAX_TOKENS} YAML tokens here. Split it.`);
    if (parser.stack.length > MAX_DEPTH) throw refuse(parser.offset, `This is nested over ${MAX_DEPTH} deep.`);
    yield* parser.next(lexeme);
  }
  yield* parser.end();
}

function compose(text: string, refuse: Refuse): Yaml.Document.Parsed[] {
  const composer = new (yaml().Composer)({ merge: true, logLevel: "error", uniqueKeys: false, intAsBigInt: true });
  const documents: Yaml.Document.Parsed[] = [];
  // It makes an error of every stray mark, and their stacks would cost more than all the rest.
  const { stackTraceLimit } = Error;
  Reflect.set(Error, "stackTraceLimit", 0);
  try {
    for (const document of composer.compose(tokensOf(text, refuse), true, text.length)) {
      if (documents.push(document) > 1) break;
    }
  } finally {
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
  }
  return documents;
}

function checkNodes(root: unknown, refuse: Refuse): void {
  const { isAlias, isCollection, isNode, isPair, isScalar } = yaml();
  /** Infinite while the anchor's own node is being read, so that an alias inside it is refused. */
  const anchors = new Map<string, { size: number; height: number }>();
  let aliases = 0;

  function measure(node: unknown): { size: number; height: number } {
    if (!isNode(node)) return { size: 0, height: 0 };
    const at = node.range?.[0] ?? 0;
    // `when: ! called("x")` is valid YAML, and means the condition without its "!".
    if (node.tag) throw refuse(at, `YAML takes a leading "!" for a tag and drops it. ${QUOTE_IT}`);
    if (isScalar(node)) node.value = narrowed(node.value);
    if (isAlias(node)) {
      const known = anchors.get(node.source);
      if (!known)
        throw refuse(at, `YAML takes a leading "*" for a reference. Put the glob in quotes: "*${node.source}".`);
      if (known.size === Infinity) throw refuse(at, `*${node.source} stands inside what it refers to.`);
      if (++aliases > MAX_ALIASES) throw refuse(at, `The file has over ${MAX_ALIASES} aliases.`);
      return known;
    }
    const measured = { size: Infinity, height: 0 };
    if (node.anchor) anchors.set(node.anchor, measured);
    let size = PER_VALUE + (isScalar(node) && typeof node.value === "string" ? node.value.length : 0);
    const keys = new Set<string>();
    for (const item of isCollection(node) ? node.items : []) {
      if (isPair(item) && isScalar(item.key) && typeof item.key.value !== "symbol") {
        const key = String(item.key.value);
        if (keys.has(key)) throw refuse(item.key.range?.[0] ?? at, "Map keys must be unique", "DUPLICATE_KEY");
        keys.add(key);
      }
      for (const part of isPair(item) ? [item.key, item.value] : [item]) {
        const inner = measure(part);
        size += inner.size;
        measured.height = Math.max(measured.height, inner.height + 1);
      }
    }
    if (size > LARGEST_EXPANDED || measured.height > MAX_DEPTH) {
      throw refuse(at, "With each alias written out, this is too large or too deep.");
    }
    measured.size = size;
    return measured;
  }
  measure(root);
}

export function yamlTree(text: string, refuse: Refuse): Yaml.Document {
  const [tree = new (yaml().Document)(), second] = compose(text, refuse);
  const [error] = tree.errors;
  if (error) throw refuse(error.pos[0], error.message.slice(0, 300), error.code);
  if (second) throw refuse(second.range[0], "A second document starts here", "MULTIPLE_DOCS");
  checkNodes(tree.contents, refuse);
  return tree;
}
