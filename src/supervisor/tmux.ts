// Every pane is a child of the tmux server, and the client that asked for it is gone within milliseconds. So whose a
// pane is can be learned only while that client waits, which is what a hook makes it do.
import { execFile } from "node:child_process";
import { findProgram } from "../host/find-program.js";
import { homeFolder } from "../host/home.js";
import { packageFile } from "../host/package-files.js";
import type { ProcessEntry } from "./tree/system.js";

const HOOKS = ["after-new-session", "after-new-window", "after-split-window"];
const HOOK_PROGRAM = "dist/supervisor/tmux-hook.js";
const ANSWER_MS = 2000;

/** Linux calls them "tmux: client" and "tmux: server", and macOS calls both "tmux". */
export const mayBeTmuxServer = ({ name }: ProcessEntry): boolean => name === "tmux" || name === "tmux: server";
export const mayBeTmuxClient = ({ name }: ProcessEntry): boolean => name === "tmux" || name === "tmux: client";

function tmux(socket: string, commands: string[][], env: NodeJS.ProcessEnv): Promise<boolean> {
  const program = findProgram("tmux", env);
  const words = ["-S", socket, ...commands.flatMap((command) => [...command, ";"])];
  return new Promise((resolve) => {
    if (!program) return resolve(false);
    execFile(program, words, { env: {}, timeout: ANSWER_MS, killSignal: "SIGKILL" }, (error) => resolve(!error));
  });
}

/** The hook's arguments are kept in options, which tmux can quote for the shell. */
const OPTIONS = ["node", "program", "home", "run"] as const;
const optionOf = (slot: number, name: string) => `@killcord-${slot}-${name}`;

/** Resolves with whether the server took them. This process's pid is their slot, so that no other hook is replaced. */
export function addHooks(socket: string, run: string, env: NodeJS.ProcessEnv): Promise<boolean> {
  const slot = process.pid;
  const values = { node: process.execPath, program: packageFile(HOOK_PROGRAM), home: homeFolder(env), run };
  const words = OPTIONS.map((name) => `#{q:${optionOf(slot, name)}}`).join(" ");
  const hook = `run-shell 'NODE_OPTIONS= ${words} ${slot} #{q:socket_path} #{pid} #{pane_pid} >/dev/null 2>&1 || true'`;
  const options = OPTIONS.map((name) => ["set-option", "-g", optionOf(slot, name), values[name]]);
  return tmux(socket, [...options, ...HOOKS.map((name) => ["set-hook", "-g", `${name}[${slot}]`, hook])], env);
}

export function removeHooks(socket: string, slot: number, env: NodeJS.ProcessEnv): Promise<boolean> {
  const options = OPTIONS.map((name) => ["set-option", "-gu", optionOf(slot, name)]);
  return tmux(socket, [...HOOKS.map((name) => ["set-hook", "-gu", `${name}[${slot}]`]), ...options], env);
}
