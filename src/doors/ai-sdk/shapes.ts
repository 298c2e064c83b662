// The parts of the AI SDK's objects that this door reads. Versions 6 and 7 agree on them, though not on their types.

export interface Message {
  readonly role: string;
  readonly content: string | readonly Part[];
}

export interface Part {
  readonly type: string;
  readonly toolCallId?: string;
  readonly toolName?: string;
  readonly preliminary?: boolean;
  readonly finishReason?: unknown;
  readonly approvalId?: string;
  readonly id?: string;
  readonly text?: string;
  readonly delta?: string;
  readonly error?: unknown;
  readonly usage?: unknown;
  readonly providerExecuted?: boolean;
}

export interface OfferedTool {
  readonly type: string;
  readonly id?: string;
  readonly name: string;
  readonly args?: unknown;
}

export interface ModelRequest {
  readonly prompt: readonly Message[];
  readonly tools?: readonly OfferedTool[];
  readonly maxOutputTokens?: number;
  readonly providerOptions?: { anthropic?: { thinking?: { type?: string; budgetTokens?: number } } };
  readonly abortSignal?: AbortSignal;
}

export interface Model {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  readonly supportedUrls: unknown;
  doGenerate(request: ModelRequest): PromiseLike<{ readonly content: readonly Part[]; readonly usage?: unknown }>;
  doStream(request: ModelRequest): PromiseLike<{ readonly stream: ReadableStream<Part> }>;
}

export interface ToolUse {
  readonly toolCallId: string;
  readonly messages: readonly Message[];
  readonly abortSignal?: AbortSignal;
}

export interface Tool {
  readonly type?: string;
  readonly isProviderExecuted?: boolean;
  readonly inputSchema?: unknown;
  readonly needsApproval?: boolean | ((input: unknown, use: ToolUse) => boolean | PromiseLike<boolean>);
  readonly execute?: (input: unknown, use: ToolUse) => unknown;
}

export type Approval = undefined | string | { readonly type: string };
export type Approver = (asked: {
  readonly toolCall: { readonly toolCallId: string; readonly toolName: string; readonly input: unknown };
  readonly messages: readonly Message[];
}) => Approval | PromiseLike<Approval>;
export type ToolApprover = (input: unknown, use: ToolUse) => Approval | PromiseLike<Approval>;

type StopCondition = (progress: { readonly steps: readonly unknown[] }) => boolean | PromiseLike<boolean>;

type Step = { readonly model?: Model | string; readonly toolChoice?: unknown } | undefined;
type PrepareStep = (step: { readonly model: Model | string }) => Step | PromiseLike<Step>;

export interface FinishedStep {
  readonly content: readonly Part[];
  readonly response: { readonly messages: Message[] };
  readonly toolCalls: readonly {
    readonly toolName: string;
    readonly invalid?: boolean;
    input?: unknown;
    error?: unknown;
  }[];
}

type StepCallback = (step: FinishedStep) => unknown;

/** Version 7 has both names, and takes `onStepEnd` first. */
export interface StepCallbacks {
  readonly onStepEnd?: StepCallback;
  readonly onStepFinish?: StepCallback;
}

export interface Settings {
  readonly model: Model | string;
  readonly tools?: Readonly<Record<string, Tool>>;
  readonly toolApproval?: Approver | Readonly<Record<string, Approval | ToolApprover>>;
  readonly prepareStep?: PrepareStep;
  readonly experimental_prepareStep?: PrepareStep;
  readonly stopWhen?: StopCondition | readonly StopCondition[];
  readonly system?: unknown;
  readonly instructions?: unknown;
  readonly prompt?: unknown;
  readonly messages?: unknown;
  readonly abortSignal?: AbortSignal;
  readonly experimental_transform?: unknown;
}
