import type { RunnableConfig } from "@langchain/core/runnables";
import type { OnHalt } from "../../gate/last-answer.js";
import type { Run } from "../../gate/run.js";
import { Source as AnySource, type SourceOptions } from "../source.js";
import type { Config } from "./internals/interceptor.js";

type Call = RunnableConfig & { context?: Record<string, unknown> };

/** A function for `labels` is given the invocation's config. */
export type GuardOptions = SourceOptions<Call>;

export interface GuardGraphOptions extends GuardOptions {
  /** A stopped run ends with this message, in the place of a thrown `Halted`. */
  readonly onHalt?: OnHalt;
}

/** Where a guarded graph's runs come from. */
export class Source extends AnySource<Call> {
  start(config: Config): Promise<Run> {
    return this.startRun(config, { door: "langgraph", thread: config.configurable?.thread_id });
  }
}
