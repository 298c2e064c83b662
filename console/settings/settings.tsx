import { Link } from "wouter";
import { Empty } from "../parts/empty.js";
import { useRoute } from "../shell/route.js";
import { Account } from "./account.js";
import { Acts } from "./acts.js";
import { Keys } from "./keys.js";
import { Memory } from "./memory.js";

const SECTIONS = [
  ["agents", "Agents and keys", <Keys key="agents" of="agents" />],
  ["operators", "Operators and roles", <Keys key="operators" of="operators" />],
  ["memory", "Decision memory", <Memory key="memory" />],
  ["acts", "Audit log", <Acts key="acts" />],
  ["account", "Your session", <Account key="account" />],
] as const;

export function Settings() {
  const { id = "agents" } = useRoute();
  return (
    <div className="page">
      <nav className="tabs" aria-label="Settings">
        {SECTIONS.map(([path, title]) => (
          <Link key={path} href={`/settings/${path}`} aria-current={path === id ? "page" : undefined}>
            {title}
          </Link>
        ))}
      </nav>
      {SECTIONS.find(([path]) => path === id)?.[2] ?? <Empty title="There is no such setting" />}
    </div>
  );
}
