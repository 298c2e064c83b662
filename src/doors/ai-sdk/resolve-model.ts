import * as ai from "ai";
import { InputError } from "../../errors.js";
import type { Model } from "./shapes.js";

/** As the SDK does: a name belongs to the global provider, or else to Vercel's gateway. */
export function resolveModel(model: Model | string): Model {
  // Early releases of version 5 do not export it, and a bundler would refuse the name.
  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? (Reflect.get(ai, "gateway") as typeof ai.gateway | undefined);
  if (typeof model === "string" && !provider)
    throw new InputError('With this version of "ai", a guarded call needs a model object, not a name. Or update "ai".');
  const found = typeof model === "string" ? (provider?.languageModel(model) as unknown as Model) : model;
  if (typeof found?.doGenerate !== "function")
    throw new InputError("A guarded call needs a language model as `model`.");
  return found;
}
