// A bundle can hold a copy of @langchain/core that nothing leads to, and so nothing can patch. Its tools still tell
// the graph's callbacks that they are about to run, and are refused there.
import { AsyncLocalStorage } from "node:async_hooks";
import { InputError } from "../../../errors.js";

const starting = new AsyncLocalStorage<{ expected: boolean }>();
let bundled = false;

export function watchForUnpatchedTools(): void {
  bundled = true;
}

/** Runs `call`, in which one tool starts that killcord sees. */
export const expectingTool = <T>(call: () => T): T => (bundled ? starting.run({ expected: true }, call) : call());

const handler = {
  name: "killcord-unpatched-tools",
  awaitHandlers: true,
  raiseError: true,
  ignoreChain: true,
  ignoreLLM: true,
  handleToolStart(...[, , , , , , name]: unknown[]): void {
    const start = starting.getStore();
    if (!start?.expected) {
      throw new InputError(
        `killcord cannot see calls to the tool "${name}", so it did not run. It comes from a second copy of ` +
          '@langchain/core in this bundle. Run "npm dedupe", or wrap the tool with guardTools([tool]).',
      );
    }
    start.expected = false;
  },
};

/** Outside a bundle there is none, since a callback handler costs time in every node. */
export const unpatchedToolHandler = (): object | undefined => (bundled ? handler : undefined);
