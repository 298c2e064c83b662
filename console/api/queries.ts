// What pages read is polled, and read again at once when the ledger changes or an act has been answered.
import { QueryCache, QueryClient, useMutation, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import type { OperatorRequestName } from "../../src/ledger/ledger.js";
import { failedWith, type LedgerRequest, type Query, readLedger, send, UnknownOutcome, withQuery } from "./client.js";

export const SESSION = ["session"];
const EVERY = 2000;

export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({
    onError(error) {
      if (failedWith(error, 401)) queries.setQueryData(SESSION, null);
    },
  }),
  // A browser with no network still reaches a server on its own machine, and a stop must never be queued for later.
  defaultOptions: {
    queries: { networkMode: "always", retry: false, gcTime: 60_000 },
    mutations: { networkMode: "always" },
  },
});

export interface Polling {
  /** Milliseconds, or false for what cannot change. */
  readonly every?: number | false;
  readonly enabled?: boolean;
  /** Shows the answer to the last query while a changed one is on its way. */
  readonly keep?: boolean;
}

export function usePolled<T>(
  key: readonly unknown[],
  read: (signal: AbortSignal) => Promise<T>,
  polling: Polling = {},
) {
  const { every = EVERY, enabled, keep } = polling;
  return useQuery<T>({
    queryKey: key,
    queryFn: ({ signal }) => read(signal),
    refetchInterval: every,
    staleTime: every === false ? "static" : 0,
    enabled,
    placeholderData: keep ? (last) => last : undefined,
  });
}

export function useGet<T>(path: string, query?: Query, polling?: Polling) {
  const url = withQuery(path, query);
  return usePolled([url], (signal) => send<T>("GET", url, undefined, { signal }), polling);
}

export function useLedger<K extends OperatorRequestName>(name: K, request: LedgerRequest<K>, polling?: Polling) {
  return usePolled([name, request], (signal) => readLedger(name, request, { signal }), polling);
}

/** Something that an operator does. Whatever comes of it, the page reads everything again. */
export function useAct<Answer, Given = void>(act: (given: Given) => Promise<Answer>) {
  const mutation = useMutation({ mutationFn: act, onSettled: () => void queries.invalidateQueries() });
  const { error } = mutation;
  useEffect(() => (error instanceof UnknownOutcome ? error.abandon : undefined), [error]);
  return mutation;
}
