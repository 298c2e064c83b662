import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { Principal } from "../../src/ledger/keys.js";
import { failedWith, send, startSession } from "../api/client.js";
import { SESSION } from "../api/queries.js";
import { Session } from "../api/session.js";
import { Frame } from "./frame.js";
import { SignIn } from "./sign-in.js";
import { StopFailed, useStopAll } from "./stop-all.js";

/** Takes a one-time link's secret out of the address, and so out of the history. */
function takeLink(): string | undefined {
  const secret = /^#link=(.+)$/.exec(location.hash)?.[1];
  if (secret) history.replaceState(null, "", location.pathname + location.search);
  return secret;
}

// A link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith("#link=") && location.reload());

const ENDED = new Error("Your session has ended. If you had just asked for a stop, sign in and ask again.");

export function Console() {
  const [refusal, setRefusal] = useState<Error>();
  const stopAll = useStopAll();
  const session = useQuery({
    queryKey: SESSION,
    async queryFn() {
      const token = takeLink();
      if (token) await startSession(token).catch(setRefusal);
      return send<Principal>("GET", "session").catch((error) =>
        failedWith(error, 401) ? null : Promise.reject(error),
      );
    },
    refetchInterval: ({ state }) => state.data === undefined && 1000,
  });

  const [wasIn, setWasIn] = useState(false);
  if (session.data && !wasIn) setWasIn(true);

  if (session.data) {
    return (
      <Session value={session.data}>
        <Frame stopAll={stopAll} />
      </Session>
    );
  }
  if (session.data === null) {
    return (
      <>
        <StopFailed act={stopAll} />
        <SignIn refusal={wasIn ? ENDED : refusal} />
      </>
    );
  }
  if (session.errorUpdateCount === 0) return null;
  return (
    <main className="gate">
      <h1>No connection to the server</h1>
      <p role="alert">Agents may still be running. This page keeps trying to connect.</p>
    </main>
  );
}
