import { gateway } from "ai";
import { InputError } from "../../errors.js";
import type { Model } from "./shapes.js";

/** As the SDK does: a name belongs to the global provider, or else to Vercel's gateway. */
export function resolveModel(model: Model | string): Model {
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  const found = typeof model === "string" ? (provider.languageModel(model) as unknown as Model) : model;
  if (typeof found?.doGenerate !== "function")
    throw new InputError("A guarded call needs a language model as `model`.");
  return found;
}
