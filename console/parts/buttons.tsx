// The buttons by which an operator changes something.
import { type ComponentProps, type ReactNode, useEffect, useRef, useState } from "react";
import { createPortal } from "react-dom";
import { useAct } from "../api/queries.js";
import { type RequiredRole, useHasRole } from "../api/session.js";
import { ErrorNote } from "./error-note.js";

type ActionButtonProps = ComponentProps<"button"> & { needs?: RequiredRole };

export function ActionButton({ needs = "operator", disabled, title, ...props }: ActionButtonProps) {
  const may = useHasRole(needs);
  return (
    <button type="button" {...props} disabled={disabled || !may} title={may ? title : `Needs the role ${needs}`} />
  );
}

/** Acts at one click. */
export function InstantButton({ act, ...props }: ActionButtonProps & { act(): Promise<unknown> }) {
  const { mutate, error } = useAct(act);
  return (
    <>
      <ActionButton {...props} onClick={() => mutate()} />
      <ErrorNote error={error} />
    </>
  );
}

interface ConfirmButtonProps extends Pick<ActionButtonProps, "needs" | "className" | "children"> {
  readonly label: string;
  /** Takes the button away. A dialog that is open stays, so that its person learns what came of it. */
  readonly hidden?: boolean;
  readonly question: string;
  /** The label of the button that goes ahead. */
  readonly verb: string;
  act(answers: Readonly<Record<string, string>>): Promise<unknown>;
}

/** It is not modal, so that Stop all stays one click away. */
function Dialog({ question, verb, act, close, children }: ConfirmButtonProps & { close(): void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const { mutate, error, isPending } = useAct(act);
  useEffect(() => dialog.current?.show(), []);
  return createPortal(
    <dialog ref={dialog} aria-label={question} onKeyDown={({ key }) => key === "Escape" && close()}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          mutate(Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>, { onSuccess: close });
        }}
      >
        <h2>{question}</h2>
        {children}
        <ErrorNote error={error} />
        <div className="row end">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button type="submit" className="primary" disabled={isPending}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>,
    document.body,
  );
}

/** Asks first. `act` is given the values of the named inputs among `children`. */
export function ConfirmButton(props: ConfirmButtonProps & { children?: ReactNode }) {
  const [open, setOpen] = useState(false);
  const button = useRef<HTMLButtonElement>(null);
  const close = () => {
    setOpen(false);
    button.current?.focus();
  };
  return (
    <>
      {!props.hidden && (
        <ActionButton ref={button} needs={props.needs} className={props.className} onClick={() => setOpen(true)}>
          {props.label}
        </ActionButton>
      )}
      {open && <Dialog {...props} close={close} />}
    </>
  );
}
