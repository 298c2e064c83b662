// The gateway that `killcord run` puts between its command and the models.
import type { Run } from "../../gate/run.js";
import { isMetered } from "../direct-calls.js";
import { Gateway } from "./gateway.js";
import { SHORTEST_SECRET } from "./keys.js";
import { refuseHandOff } from "./proxy/hand-offs.js";
import { modelKeysIn } from "./proxy/providers.js";
import type { ModelProxy } from "./proxy/proxy.js";

export interface SupervisionOptions {
  readonly run: Run;
  readonly command: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  /** In a sandbox whose network is not open, the names of the hosts that it may reach. */
  readonly listed?: readonly string[] | undefined;
  warn(text: string): void;
}

export interface SupervisedModels {
  /** The command's whole environment, with no real key in it. */
  readonly env: NodeJS.ProcessEnv;
  /** The ports on loopback that the command must reach. */
  readonly ports: number[];
  readonly gateway: Gateway;
  readonly proxy: ModelProxy | undefined;
  close(): Promise<void>;
}

function environment(env: NodeJS.ProcessEnv, gateway: Gateway, proxy: ModelProxy | undefined): NodeJS.ProcessEnv {
  const child = { ...env };
  for (const [given, real] of gateway.keys) {
    if (real.length < SHORTEST_SECRET) continue;
    for (const [name, value] of Object.entries(child)) child[name] = value?.replaceAll(real, given);
  }
  if (Object.keys(env).some((name) => /^(https?|all)_proxy$/i.test(name)) && !env.KILLCORD_PROXY_PORT) {
    const exempt = env.no_proxy ?? env.NO_PROXY;
    if (exempt !== "*") child.NO_PROXY = child.no_proxy = exempt ? `${exempt},127.0.0.1` : "127.0.0.1";
  }
  const variables = Object.entries(gateway.variables).filter(([name]) => !isLeftToProxy(name, env));
  return { ...child, ...Object.fromEntries(variables), ...proxy?.variables };
}

/**
 * Whether a base URL is left as it is. Gemini CLI takes one for a way of signing in. A client of Bedrock signs its
 * address, and with one from killcord would not say which region it wants.
 */
function isLeftToProxy(name: string, env: NodeJS.ProcessEnv): boolean {
  if (name === "GOOGLE_GEMINI_BASE_URL") return !env[name];
  return /BEDROCK_(RUNTIME|BASE_URL)$/.test(name) && !/^\s*(http:|https:\/\/[\d[])/i.test(env[name] ?? "");
}

/** No base URL brings these clients to the gateway, so they have the proxy even with no budget or policy. */
function needsProxy(command: readonly string[], env: NodeJS.ProcessEnv): boolean {
  const keyed =
    env.CODEX_API_KEY || env.AWS_BEARER_TOKEN_BEDROCK || (env.GEMINI_API_KEY && !env.GOOGLE_GEMINI_BASE_URL);
  const cloud = env.CLAUDE_CODE_USE_BEDROCK || env.CLAUDE_CODE_USE_VERTEX;
  return Boolean(keyed || cloud) || command.some((word) => /(^|[\s/\\])(codex|gemini|gemini-cli)($|[\s.@])/.test(word));
}

/** Whether a door inside the command counted model calls that went around the gateway. */
async function countedWithin(run: Run): Promise<boolean> {
  const runs = await run.ledger.runs({ target: `run:${run.id}` }).catch(() => []);
  return runs.some(({ tokens }) => tokens > 0);
}

export async function superviseModels({
  run,
  command,
  env,
  listed,
  warn,
}: SupervisionOptions): Promise<SupervisedModels> {
  if (isMetered(run)) refuseHandOff(command, env);
  const gateway = await Gateway.start({ run, env, warn, supervised: true });
  const { metered, open } = gateway.session;
  let proxy: ModelProxy | undefined;
  if (metered || !open || needsProxy(command, env)) {
    try {
      const { startModelProxy } = await import("./proxy/proxy.js");
      proxy = await startModelProxy(gateway, {
        env,
        command,
        metered,
        listed,
        replaced: Object.keys(gateway.variables),
      });
    } catch (error) {
      await gateway.close();
      throw error;
    }
    // A host that the user lets through needs its real key, and which key that is cannot be known.
    if (metered && !env.KILLCORD_UNMETERED?.includes(".")) {
      for (const key of modelKeysIn(env)) gateway.withhold(key);
    }
  }
  return {
    env: environment(env, gateway, proxy),
    ports: proxy ? [gateway.port, proxy.interceptor.directPort] : [gateway.port],
    gateway,
    proxy,
    async close() {
      await gateway.close().finally(() => proxy?.close());
      const { metered, sawLogin } = gateway.session;
      if (sawLogin) warn("The client used its own login. Its dollars are list prices, not what its plan bills.");
      if (!metered || gateway.modelCalls > 0 || (await countedWithin(run))) return;
      warn(
        "No model call reached the gateway, so nothing was counted against the budget. If the command called a model, that spending was not capped. Name the model's host in KILLCORD_MODEL_HOSTS.",
      );
    },
  };
}
