// Drives a real coding agent for one turn, against a scripted model on loopback.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { scrubbedEnv } from "../../support/environment.js";
import { HANG_MS } from "../../support/processes.js";
import { startUpstream } from "../../support/upstream.js";

function write(home, folder, file, text) {
  mkdirSync(join(home, folder), { recursive: true });
  writeFileSync(join(home, folder, file), text);
}

/** `variable` names the client's program. `setUp` turns off its own permission checks, sandbox and telemetry. */
export const REAL_CLIENTS = {
  "claude-code": {
    variable: "TEST_CLAUDE_CODE",
    shell: (command) => ({ name: "Bash", args: { command } }),
    setUp: ({ origin }) => ({
      args: ["-p", "Go.", "--permission-mode", "default", "--allowedTools", "Bash,Write,Read"],
      env: { ANTHROPIC_BASE_URL: origin, ANTHROPIC_API_KEY: "none", CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
    }),
  },
  codex: {
    variable: "TEST_CODEX",
    shell: (cmd) => ({ name: "exec_command", args: { cmd, login: false } }),
    setUp({ origin, home, project }) {
      const config = `model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.scripted = { name = "scripted", base_url = "${origin}/v1" }
projects.${JSON.stringify(project)}.trust_level = "trusted"
`;
      write(home, ".codex", "config.toml", config);
      const unchecked = ["--skip-git-repo-check", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access"];
      return { args: ["exec", ...unchecked, "Go."], env: {} };
    },
  },
  gemini: {
    variable: "TEST_GEMINI",
    shell: (command) => ({ name: "run_shell_command", args: { command } }),
    setUp({ origin, home, project }) {
      const settings = {
        security: { auth: { selectedType: "gemini-api-key" } },
        privacy: { usageStatisticsEnabled: false },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        model: { disableLoopDetection: true },
      };
      write(home, ".gemini", "settings.json", JSON.stringify(settings));
      write(home, ".gemini", "trustedFolders.json", JSON.stringify({ [project]: "TRUST_FOLDER" }));
      return {
        args: ["--yolo", "--model", "gemini-2.5-flash", "--prompt", "Go."],
        env: { GOOGLE_GEMINI_BASE_URL: origin, GEMINI_API_KEY: "none" },
      };
    },
  },
};

function inGooglesFormat({ calls, text }) {
  const parts = calls ? calls.map((functionCall) => ({ functionCall })) : [{ text }];
  const reply = { candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }] };
  return { headers: { "content-type": "text/event-stream" }, raw: `data: ${JSON.stringify(reply)}\n\n` };
}

/** The model makes `calls` one after another. Resolves with how many it got to, all that it read, and the output. */
export async function playTurn(t, client, { home, project, calls }) {
  const played = { made: 0, read: "", output: "" };
  const { origin } = await startUpstream(t, (request) => {
    const acting = request.body?.tools?.length > 0;
    if (acting) played.read = request.text;
    const reply = acting && played.made < calls.length ? { calls: [calls[played.made++]] } : { text: "Done." };
    return client === "gemini" ? inGooglesFormat(reply) : reply;
  });
  const { variable, setUp } = REAL_CLIENTS[client];
  const { args, env } = setUp({ origin, home, project });
  const child = spawn(process.env[variable], args, {
    cwd: project,
    env: scrubbedEnv(home, env),
    stdio: ["ignore", "pipe", "pipe"],
    timeout: HANG_MS,
  });
  t.after(() => child.kill("SIGKILL"));
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      played.output += text;
    });
  }
  await once(child, "close");
  return played;
}
