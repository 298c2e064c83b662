// The parts of the Claude Agent SDK's objects that this door reads.

export interface HookInput {
  readonly session_id: string;
  readonly cwd?: string;
  readonly agent_id?: string;
  readonly tool_name: string;
  readonly tool_input: unknown;
  readonly tool_use_id: string;
  readonly tool_response?: unknown;
  readonly error?: string;
  readonly is_interrupt?: boolean;
  readonly tool_calls?: readonly { readonly tool_use_id: string }[];
}

export interface HookOutput {
  readonly hookSpecificOutput?: {
    readonly hookEventName: string;
    readonly permissionDecision?: string;
    readonly permissionDecisionReason?: string;
    readonly updatedInput?: unknown;
    readonly decision?: Permission;
  };
}

export type Hook = (input: HookInput, id: string | undefined, use: { signal: AbortSignal }) => Promise<HookOutput>;

export interface HookMatcher {
  readonly hooks: readonly Hook[];
  /** In seconds. */
  readonly timeout?: number;
  readonly onFailure?: "block";
}

export interface Permission {
  readonly behavior: string;
  readonly message?: string;
  readonly updatedInput?: unknown;
}

export interface SpawnOptions {
  readonly command: string;
  readonly args: readonly string[];
  readonly cwd?: string;
  readonly env: NodeJS.ProcessEnv;
  readonly signal: AbortSignal;
}

export interface ServedTool {
  handler: (...given: { readonly _meta?: Readonly<Record<string, unknown>> }[]) => unknown;
}

export interface Options {
  readonly mcpServers?: Record<string, { readonly instance?: { _registeredTools?: Record<string, ServedTool> } }>;
  readonly abortController?: AbortController;
  readonly cwd?: string;
  readonly env?: NodeJS.ProcessEnv;
  readonly resume?: string;
  readonly continue?: boolean;
  readonly sessionId?: string;
  readonly settings?: string | { readonly env?: Record<string, string> };
  readonly settingsDelivery?: string;
  readonly includeHookEvents?: boolean;
  readonly settingSources?: readonly string[];
  readonly hooks?: Readonly<Record<string, readonly HookMatcher[] | undefined>>;
  readonly canUseTool?: (name: string, input: unknown, use: { toolUseID: string }) => Promise<Permission | null>;
  readonly permissionPromptToolName?: string;
  readonly stderr?: (text: string) => void;
  readonly spawnClaudeCodeProcess?: (options: SpawnOptions) => unknown;
}

export interface Message {
  readonly type: string;
  readonly subtype?: string;
  readonly hook_event?: string;
  readonly session_id?: string;
  readonly message?: { readonly model?: string };
}

export interface Query extends AsyncGenerator<Message, void> {
  close(): void;
  reloadPlugins(options: object): Promise<unknown>;
}

/** A CLI that waits for its prompt. That of `startup` has `query`, and that of `prewarm` has `claim`. */
export type WaitingCli = Partial<Record<"query" | "claim", (given: unknown) => Query>>;
