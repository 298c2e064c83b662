export interface CommandSummary {
  readonly group: string;
  readonly name: string;
  readonly summary: string;
}

const SUMMARIES = {
  "Get started": {
    audit: "See what your coding agents spent, and what killcord would have stopped",
    demo: "Watch an agent be refused, capped, stopped and rewound. Needs no key",
    init: "Write a starter policy, or connect a coding agent",
    doctor: "Show whether each coding agent's hooks are set and have run",
    drill: "Check that refusals, caps and stops work with your policy",
    policy: "Check, test, publish and assign policies",
    explain: "Say what a shell command would destroy, without running it",
    replay: "Show what a policy would have done to recorded runs",
  },
  "Guard an agent": {
    run: "Run a command with a cap, a kill switch and an undo",
    watch: "Supervise a process that is already running",
    gateway: "Run a local proxy that checks and counts model calls",
    mcp: "Check every call to an MCP server against a policy",
    hook: "Answer a coding agent's hook",
    gate: "Check a Python agent's calls. The Python package starts this",
    serve: "Run the server and the console for many agents",
    send: "Send the alerts, spans and scores that are still queued",
    keys: "Add, rotate and revoke a server's keys",
  },
  Inspect: {
    status: "Show live runs, stops, budgets and open reviews",
    log: "Show what was done and what was refused",
    report: "Explain one run, and why it stopped",
    snapshots: "List the steps in which a run changed files",
    diff: "Print what changed between two of a run's snapshots",
    effects: "List the calls that must not happen twice",
    reviews: "List the actions that wait for a decision",
    memory: "List the decisions that review rules remember",
  },
  Stop: {
    pause: "Make runs wait at their next action",
    stop: "Refuse the next action, and abort what is in flight",
    kill: "Stop, and end the processes too",
    revoke: "Take tools or models away from an agent",
    reject: "Refuse an action that waits for review",
  },
  Continue: {
    reset: "Lift a pause or a stop",
    topup: "Raise a budget's limit for one run, thread or agent",
    grant: "Give an agent its tools or models back",
    approve: "Let an action that waits for review run once",
    forget: "Delete a decision that a review rule remembers",
    resolve: "Say whether an effect with an unknown outcome ran",
    dismiss: "Remove a run from the list of unconfirmed stops",
    rewind: "Fork a stopped thread from an earlier checkpoint",
    rollback: "Undo what a run did to the files, back to any step",
    prune: "Remove old content and old runs",
  },
};

/** The commands, in the order of the help. */
export function catalogue(): CommandSummary[] {
  return Object.entries(SUMMARIES).flatMap(([group, commands]) =>
    Object.entries(commands).map(([name, summary]) => ({ group, name, summary })),
  );
}
