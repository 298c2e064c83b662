import { useEffect, useEffectEvent } from "react";

/** Single keys that act, unless a field or a dialog has the keyboard. A key that is held down acts once. */
export function useKeys(actions: Readonly<Record<string, (() => void) | undefined>>): void {
  const pressed = useEffectEvent((event: KeyboardEvent) => {
    const { key, ctrlKey, metaKey, altKey, repeat, target } = event;
    const typing = target instanceof Element && target.closest("input, textarea, select, dialog");
    const action = Object.hasOwn(actions, key) && actions[key];
    if (!action || typing || repeat || ctrlKey || metaKey || altKey) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    addEventListener("keydown", pressed);
    return () => removeEventListener("keydown", pressed);
  }, []);
}
