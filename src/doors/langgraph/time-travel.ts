// LangGraph's own way back to an earlier checkpoint leaves effects behind, as `rewind` does.
import type { CheckpointTuple } from "@langchain/langgraph";
import type { Run } from "../../gate/run.js";
import type { StoredThread } from "./internals/stored-thread.js";

const isUpdate = (tuple: CheckpointTuple | undefined): boolean => tuple?.metadata?.source === "update";

/** Tells the ledger if the run starts a new branch from `start`, which the caller `named` or which is the newest. */
export async function abandonLaterEffects(run: Run, thread: StoredThread, start: CheckpointTuple, named: boolean) {
  const isNewest = async () => !named || (await thread.checkpoint())?.checkpoint.id === start.checkpoint.id;
  if (!isUpdate(start) && (await isNewest())) return;
  const all = new Map<unknown, { readonly parent: unknown; readonly update: boolean }>();
  for await (const tuple of thread.checkpoints())
    all.set(tuple.checkpoint.id, { parent: tuple.parentConfig?.configurable?.checkpoint_id, update: isUpdate(tuple) });
  const ancestry = new Set<unknown>();
  for (let id: unknown = start.checkpoint.id; all.has(id) && !ancestry.has(id); id = all.get(id)?.parent)
    ancestry.add(id);
  // `updateState` runs nothing, so the branch starts at the checkpoint that was edited.
  const ran = (id: unknown): boolean => !all.get(id)?.update;
  const base = [...ancestry].find(ran);
  if (base === [...all.keys()].find(ran)) return;
  const kept = [...ancestry].filter((id) => id !== base).map(String);
  await run.ledger.abandon({ thread: run.thread, agent: run.agent, kept }).catch((error) => {
    if (!run.tolerates(error)) throw error;
  });
}
