// What is on every page: the way to the others, the state of the server, and Stop all.
import { type ComponentType, useContext, useEffect } from "react";
import { Link } from "wouter";
import type { Review } from "../../src/ledger/entities.js";
import { useLostSince } from "../api/liveness.js";
import { useGet } from "../api/queries.js";
import { Session } from "../api/session.js";
import type { Page } from "../api/shapes.js";
import { Fleet } from "../fleet/fleet.js";
import { GraphPage } from "../graph/graph.js";
import { Empty } from "../parts/empty.js";
import { ErrorBoundary, lazyComponent } from "../parts/error-boundary.js";
import { timeOfDay } from "../parts/format.js";
import { LaterChanges } from "../policies/later-changes.js";
import { Policies } from "../policies/policies.js";
import { Reviews } from "../reviews/reviews.js";
import { Runs } from "../runs/runs.js";
import { Secrets } from "../settings/secrets.js";
import { Settings } from "../settings/settings.js";
import { SpendPage } from "../spend/spend.js";
import { useRoute } from "./route.js";
import { AllStopped, StopAll, type StopAllState, StopFailed } from "./stop-all.js";

const PAGES: readonly { path: string; title: string; View: ComponentType; under?: string }[] = [
  { path: "", title: "Fleet", View: Fleet },
  { path: "graph", title: "Graph", View: GraphPage },
  { path: "runs", title: "Runs", View: Runs },
  { path: "spend", title: "Spend", View: SpendPage },
  { path: "policies", title: "Policies", View: Policies },
  { path: "reviews", title: "Reviews", View: Reviews },
  { path: "settings", title: "Settings", View: Settings },
  { path: "publish", title: "Publish", View: lazyComponent(() => import("../policies/wizard.js")), under: "policies" },
];

const MAX_COUNTED = 100;

function NoPage() {
  return (
    <Empty title="There is no such page">
      <Link href="/">Go to the fleet</Link>
    </Empty>
  );
}

export function Frame({ stopAll }: { stopAll: StopAllState }) {
  const holder = useContext(Session);
  const { page } = useRoute();
  const lostSince = useLostSince();
  const waiting = useGet<Page<Review>>("reviews", { state: "pending", limit: MAX_COUNTED }, { every: 5000 }).data;
  const { title, View, under } = PAGES.find(({ path }) => path === page) ?? { title: "Not found", View: NoPage };
  const lost = lostSince !== undefined;

  useEffect(() => {
    document.title = `${lost ? "No connection" : title} · killcord`;
  }, [lost, title]);

  return (
    <div className="frame" data-lost={lost}>
      <header className="top">
        <Link href="/" className="brand">
          <img src="/icon.svg" alt="" width={22} height={22} />
          killcord
        </Link>
        <nav aria-label="Pages">
          {PAGES.filter((each) => !each.under).map(({ path, title }) => (
            <Link key={path} href={`/${path}`} aria-current={path === (under ?? page) ? "page" : undefined}>
              {title}
              {path === "reviews" && !!waiting?.items.length && (
                <span className="count">
                  {waiting.items.length}
                  {waiting.next && "+"}
                </span>
              )}
            </Link>
          ))}
        </nav>
        <span className="who muted">
          {holder?.name} · {holder?.role}
        </span>
        {holder?.role === "viewer" && <small>A viewer cannot stop agents</small>}
        <StopAll act={stopAll} />
      </header>
      {lost && (
        <div className="banner lost" role="alert">
          <strong>No connection to the server.</strong>
          <span>
            This page shows how things were at {timeOfDay(lostSince)}, and agents may still be running. Trying again…
          </span>
        </div>
      )}
      <StopFailed act={stopAll} />
      <ErrorBoundary>
        <AllStopped act={stopAll} />
      </ErrorBoundary>
      <Secrets />
      <ErrorBoundary>
        <LaterChanges />
      </ErrorBoundary>
      <main>
        <h1 className="unseen">{title}</h1>
        <ErrorBoundary key={page}>
          <View />
        </ErrorBoundary>
      </main>
    </div>
  );
}
