import { Denied } from "../../../errors.js";
import { failed, fired, type Row } from "../row.js";
import { CALL, startRun } from "../stand-in.js";

const ADDRESS = "ada@example.org";

const results: Row = async (ground) => {
  const rules = [{ allow: "*" }, { mask: "*", kinds: "email" }, { deny: "*", when: 'result == "classified"' }];
  const run = await startRun(await ground.gateWith({ rules }));
  const passedOn = (result: string) =>
    run
      .perform(CALL, () => result)
      .catch((error) => {
        if (!(error instanceof Denied)) throw error;
        return "";
      });
  if ((await passedOn("plain")) !== "plain") return failed("a result that no rule objects to was not passed on");
  if ((await passedOn("classified")) !== "") return failed("a result that a rule denies was passed on");
  if ((await passedOn(`Write to ${ADDRESS} today`)).includes(ADDRESS)) return failed("an email address was not masked");
  return fired("one result was withheld, and an email address in another was masked");
};

export default results;
