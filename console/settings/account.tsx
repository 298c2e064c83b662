import { useMutation } from "@tanstack/react-query";
import { useContext } from "react";
import { send } from "../api/client.js";
import { Session } from "../api/session.js";
import { Facts } from "../parts/facts.js";
import { Problem } from "../parts/problem.js";
import { moment } from "../parts/words.js";

export function Account() {
  const holder = useContext(Session);
  // A new page holds nothing of what this one has read.
  const signOut = useMutation({ mutationFn: () => send("DELETE", "session"), onSuccess: () => location.assign("/") });
  return (
    <section className="stack">
      <Facts of={{ Name: holder?.name, Role: holder?.role, Ends: holder?.expires && moment(holder.expires) }} />
      <div className="row">
        <button type="button" onClick={() => signOut.mutate()}>
          Sign out
        </button>
        <a href="/NOTICES.txt">Licences of the console's libraries</a>
      </div>
      <Problem error={signOut.error} />
    </section>
  );
}
