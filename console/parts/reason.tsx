import { Field } from "./field.js";

export function Reason() {
  return (
    <Field label="Reason" hint="The audit log keeps it, with your name.">
      <input
        name="reason"
        required
        maxLength={2000}
        autoComplete="off"
        onChange={({ target }) =>
          target.setCustomValidity(target.value.trim() ? "" : "Type a reason. It cannot be blank.")
        }
      />
    </Field>
  );
}
