import { useMutation } from "@tanstack/react-query";
import { useContext } from "react";
import { send } from "../api/client.js";
import { Session } from "../api/session.js";
import { DefinitionList } from "../parts/definition-list.js";
import { ErrorNote } from "../parts/error-note.js";
import { moment } from "../parts/format.js";

export function Account() {
  const holder = useContext(Session);
  // A new page holds nothing of what this one has read.
  const signOut = useMutation({ mutationFn: () => send("DELETE", "session"), onSuccess: () => location.assign("/") });
  return (
    <section className="stack">
      <DefinitionList
        of={{ Name: holder?.name, Role: holder?.role, "Session ends": holder?.expires && moment(holder.expires) }}
      />
      <div className="row">
        <button type="button" onClick={() => signOut.mutate()}>
          Sign out
        </button>
        <a href="/NOTICES.txt">Licences of the console's libraries</a>
      </div>
      <ErrorNote error={signOut.error} />
    </section>
  );
}
