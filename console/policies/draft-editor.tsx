// The wizard's second step: a form, with its YAML beside it.
import { useState } from "react";
import { lazyComponent } from "../parts/error-boundary.js";
import { Choice, Field, type Option, Options } from "../parts/field.js";
import { type Form, formsIn, withForm } from "./draft.js";
import type { Input, Template, Values } from "./templates.js";

const Editor = lazyComponent(() => import("./editor.js"));

const placeOf = ({ template, index }: Form): string => `${template.list === "rules" ? "Rule" : "Budget"} ${index + 1}`;

function Control({ input, values, set }: { input: Input; values: Values; set(value: string): void }) {
  const { name, label, hint, options, lines } = { ...input, ...input.describe?.(values) };
  const value = values[name] ?? "";
  const props = { value, onChange: (event: { target: { value: string } }) => set(event.target.value) };
  const known = options?.some((option) => [option].flat()[0] === value);
  return (
    <Field label={label} hint={hint}>
      {options ? (
        <select {...props}>
          <Options of={known ? options : [...options, value]} />
        </select>
      ) : lines ? (
        <textarea {...props} rows={lines} spellCheck={false} />
      ) : (
        <input {...props} autoComplete="off" autoCapitalize="off" spellCheck={false} />
      )}
    </Field>
  );
}

export function DraftEditor({ text, set, template }: { text: string; set(text: string): void; template?: Template }) {
  const [forms, setForms] = useState(() => formsIn(text, template));
  const [place, setPlace] = useState<string>();
  const form = forms.find((each) => placeOf(each) === place) ?? forms[0];

  function filled(form: Form, name: string, value: string): void {
    const changed = { ...form, values: { ...form.values, [name]: value } };
    setForms(forms.map((each) => (each === form ? changed : each)));
    set(withForm(text, changed));
  }
  function typed(text: string): void {
    setForms(formsIn(text, form?.template ?? template));
    set(text);
  }

  return (
    <div className="halves">
      <section className="stack" aria-label="Form">
        {form && (forms.length > 1 || form.index > 0) ? (
          <Choice
            label="Entry"
            value={placeOf(form)}
            of={forms.map((each): Option => [placeOf(each), `${placeOf(each)}: ${each.template.title}`])}
            set={setPlace}
          />
        ) : (
          <h3>{form?.template.title ?? "Form"}</h3>
        )}
        {!form && <p className="note">The form cannot show this policy exactly. Edit the YAML instead.</p>}
        {form?.template.inputs
          .filter(({ shown }) => shown?.(form.values) ?? true)
          .map((input) => (
            <Control
              key={input.name}
              input={input}
              values={form.values}
              set={(value) => filled(form, input.name, value)}
            />
          ))}
      </section>
      <section className="stack">
        <h3>YAML</h3>
        <Editor text={text} set={typed} />
      </section>
    </div>
  );
}
