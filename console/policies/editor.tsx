import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { Annotation, Transaction } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { useEffect, useEffectEvent, useRef } from "react";

const fromOutside = Annotation.define<boolean>();

const LOOK = [
  EditorView.theme({
    "&": { minHeight: "inherit", fontSize: "var(--code-size)" },
    "&.cm-focused": { outline: "none" },
    ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.65", flexGrow: "1" },
    ".cm-content": { caretColor: "var(--text)", padding: "8px 0" },
    ".cm-gutters": { background: "none", color: "var(--muted)", border: "none" },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, color: "var(--accent)" },
      { tag: tags.string, color: "var(--live)" },
      { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
    ]),
  ),
];

export default function Editor({ text, set }: { text: string; set(text: string): void }) {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const typed = useEffectEvent(set);

  useEffect(() => {
    // In a document CodeMirror adds a <style>, which the content security policy forbids. In a shadow root it does not.
    const element = host.current as HTMLDivElement;
    const root = element.shadowRoot ?? element.attachShadow({ mode: "open" });
    const made = new EditorView({
      root,
      parent: root,
      extensions: [
        ...[LOOK, yaml(), lineNumbers(), history(), highlightSpecialChars(), EditorView.lineWrapping],
        keymap.of([...defaultKeymap, ...historyKeymap]),
        EditorView.contentAttributes.of({ "aria-label": "YAML", tabindex: "0" }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((each) => each.annotation(fromOutside))) typed(state.doc.toString());
        }),
      ],
    });
    view.current = made;
    return () => made.destroy();
  }, []);

  useEffect(() => {
    const shown = view.current?.state.doc;
    if (!shown || shown.toString() === text) return;
    const changes = { from: 0, to: shown.length, insert: text };
    // The first text is no edit, and undo must not take it away.
    const annotations = [fromOutside.of(true), Transaction.addToHistory.of(shown.length > 0)];
    view.current?.dispatch({ changes, annotations });
  }, [text]);

  return <div className="editor" ref={host} />;
}
