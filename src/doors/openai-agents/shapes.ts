// The parts of the Agents SDK's objects that this door reads, whichever copy of the SDK made them.

export interface Item {
  readonly type?: string;
  readonly content?: readonly { readonly type: string; readonly text?: string }[];
  readonly name?: string;
  readonly arguments?: string;
  readonly action?: unknown;
  readonly actions?: readonly unknown[];
}

export interface Reply {
  readonly output: readonly Item[];
  readonly usage?: unknown;
}

export interface OfferedTool {
  readonly type: string;
  readonly name: string;
  readonly environment?: { readonly type?: string };
  readonly providerData?: { readonly type?: string; readonly server_label?: string };
}

export interface ModelRequest {
  readonly systemInstructions?: string;
  readonly input: string | readonly unknown[];
  readonly previousResponseId?: string;
  readonly conversationId?: string;
  readonly modelSettings: { readonly maxTokens?: number };
  readonly tools: readonly OfferedTool[];
  readonly handoffs: readonly unknown[];
  readonly signal?: AbortSignal;
}

export interface StreamEvent {
  readonly type: string;
  readonly delta?: string;
  readonly response?: Reply;
}

export interface Model {
  getResponse(request: ModelRequest): Promise<Reply>;
  getStreamedResponse(request: ModelRequest): AsyncIterable<StreamEvent>;
}

export interface Provider {
  getModel(name?: string): Model | Promise<Model>;
}

export interface GuardrailUse {
  readonly context: object;
  readonly agent: { readonly name: string };
  readonly toolCall: { readonly callId: string; readonly arguments: string };
  readonly output?: unknown;
}

export interface Guardrail {
  readonly type: "tool_input" | "tool_output";
  readonly name: string;
  run(use: GuardrailUse): Promise<{ behavior: { type: "allow" } | { type: "rejectContent"; message: unknown } }>;
}

export type Edit = (operation: object, context?: unknown) => Promise<unknown>;

export interface Span {
  readonly spanData: { readonly model?: string };
  setError(error: { readonly message: string }): void;
}

type ErrorFunction = (context: object, error: Error, details?: unknown) => unknown;

export interface Tool {
  readonly type: string;
  readonly name: string;
  readonly invoke?: (context: object, input: string, details?: { signal?: AbortSignal }) => Promise<unknown>;
  readonly outputSchema?: unknown;
  errorFunction?: ErrorFunction | null;
  timeoutErrorFunction?: ErrorFunction;
  needsApproval?: (context: object, input: unknown, callId?: string) => Promise<boolean>;
  readonly customDataExtractor?: unknown;
  inputGuardrails?: readonly Guardrail[];
  outputGuardrails?: readonly Guardrail[];
  shell?: { run(action: { readonly commands: readonly string[] }): Promise<unknown> };
  editor?: Record<"createFile" | "updateFile" | "deleteFile", Edit>;
}

export interface Handoff {
  readonly toolName: string;
  readonly agentName: string;
  readonly agent: unknown;
  onInvokeHandoff(context: object, args: string): Promise<unknown>;
}

export interface AgentGuardrail {
  execute(use: unknown): unknown;
}

export interface Agent {
  readonly name: string;
  readonly instructions: unknown;
  readonly outputType: unknown;
  readonly toolUseBehavior: unknown;
  readonly model: Model | string;
  readonly inputGuardrails: readonly AgentGuardrail[];
  readonly outputGuardrails: readonly AgentGuardrail[];
  getMcpTools(...rest: unknown[]): Promise<Tool[]>;
  getAllTools(...rest: unknown[]): Promise<Tool[]>;
  getEnabledHandoffs(...rest: unknown[]): Promise<Handoff[]>;
}

interface ToolExecution {
  readonly toolExecution?: { readonly preApprovalInputGuardrails?: boolean };
}

type ErrorHandler = (failure: { readonly runData: { readonly lastAgent: Agent } }) => unknown;

export interface RunOptions extends ToolExecution {
  readonly errorHandlers?: { readonly maxTurns?: ErrorHandler; readonly default?: ErrorHandler };
  readonly stream?: boolean;
  readonly signal?: AbortSignal;
  readonly context?: unknown;
  readonly conversationId?: string;
  readonly session?: { getSessionId(): Promise<string>; readonly client?: { fetch?: typeof fetch } };
}

/** What a run that was interrupted goes on from. */
export interface State {
  readonly _context?: { readonly context?: unknown };
  readonly _conversationId?: string;
  readonly _currentAgent?: { readonly tools?: readonly Tool[]; readonly name: string };
  readonly _lastProcessedResponse?: {
    readonly functions: readonly { readonly tool: Tool; readonly toolCall: Item; readonly mcpToolBinding?: unknown }[];
    readonly shellActions: readonly { readonly shell: Tool }[];
    readonly applyPatchActions: readonly { readonly applyPatch: Tool }[];
    readonly handoffs: readonly { readonly handoff: Handoff }[];
  };
  getInterruptions(): readonly { readonly rawItem: { readonly callId?: string } }[];
  reject(interruption: unknown, options: { readonly message: string }): void;
  _maxTurns: number | null;
}

export interface Result {
  readonly state: State;
  readonly interruptions?: readonly unknown[];
  readonly completed?: Promise<void>;
}

export interface StreamedResult extends Result {
  readonly completed: Promise<void>;
  readonly cancelled?: boolean;
  toStream(): ReadableStream;
  toTextStream(): ReadableStream;
  _raiseError?(error: unknown): void;
}

export interface Runner {
  readonly config: ToolExecution & {
    readonly modelProvider: Provider;
    readonly model?: Model | string;
    readonly groupId?: string;
  };
  run(agent: Agent, input: unknown, options?: RunOptions): Promise<Result>;
}
