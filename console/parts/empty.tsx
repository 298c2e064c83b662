import type { ReactNode } from "react";
import { Link } from "wouter";
import { Command } from "./command.js";

export function Empty({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <div className="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function FirstAgent({ title }: { title: string }) {
  return (
    <section className="first stack">
      <h2>{title}</h2>
      <ol className="stack">
        <li>
          <p>
            Create a key for the agent in <Link href="/settings/agents">Settings</Link>, or on the server's machine:
          </p>
          <Command text="killcord keys add my-agent" />
        </li>
        <li>
          <p>On the agent's machine, set this server's address and the key:</p>
          <Command text={`export KILLCORD_URL=${location.origin} KILLCORD_KEY=the-key`} />
        </li>
        <li>
          <p>Run any command under killcord:</p>
          <Command text="killcord run --agent my-agent -- node agent.js" />
          <p>
            Or, for LangGraph, write a policy with <code>killcord init</code> and guard the graph:
          </p>
          <Command text={'import { guard } from "killcord/langgraph";\nconst agent = guard(graph);'} />
        </li>
      </ol>
      <p className="muted">
        The agent then appears on this page. To look around first, run <code>killcord demo --console</code>.
      </p>
    </section>
  );
}
