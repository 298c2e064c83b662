import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { failedWith } from "../api/client.js";
import { Icon } from "./icon.js";

export function Problem({ error }: { error: Error | null | undefined }) {
  if (!error) return null;
  return (
    <p className="note warn" role="alert">
      <Icon name="warn" />
      <span>{error.message}</span>
    </p>
  );
}

/** What a query has answered. If it has failed since, that is said too, so that stale data never passes for fresh. */
export function Loaded<T>({ query, children }: { query: UseQueryResult<T>; children(data: T): ReactNode }) {
  const { data, error } = query;
  if (data === undefined) return error ? <Problem error={error} /> : <p className="loading">Loading…</p>;
  return (
    <>
      {/* The frame already says when the server is gone. */}
      {!failedWith(error, 0) && <Problem error={error} />}
      {children(data)}
    </>
  );
}
