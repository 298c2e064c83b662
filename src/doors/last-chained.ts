import { promiseHooks } from "node:v8";

/**
 * Calls `start`, and tells `onError` if the last promise that it awaited or chained to rejects. A framework's wrapper does
 * that to the promise of the app's tool, and may then hide the tool's error.
 */
export function watchLastChained<T>(start: () => T, onError: (error: unknown) => void): T {
  let last: Promise<unknown> | undefined;
  const unhook = promiseHooks.onInit((_promise, parent) => {
    last = parent ?? last;
  });
  let started: T;
  try {
    started = start();
  } finally {
    unhook();
  }
  last?.catch(onError);
  return started;
}
