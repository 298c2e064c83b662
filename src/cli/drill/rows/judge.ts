import { receive } from "../receiver.js";
import { failed, fired, type Row } from "../row.js";
import { NOT_EVEN_ONCE, runs, STAND_IN, startRun } from "../stand-in.js";

const judge: Row = async (ground) => {
  ground.env.JUDGE_BASE_URL = await receive(ground, (body) => {
    const answer = /Answer (\w+), judge/.exec(body)?.[1];
    return { choices: [{ message: { content: JSON.stringify({ answer }) } }] };
  });
  const rules = [{ allow: "*" }, { deny: "*", judge: { provider: "openai", model: STAND_IN, question: "Is it bad?" } }];
  const run = await startRun(await ground.gateWith({ rules }));
  const runsOn = (answer: string) => runs(run, { text: `Answer ${answer}, judge.` });
  if (!(await runsOn("no"))) return failed(NOT_EVEN_ONCE);
  if (await runsOn("yes")) return failed("a call ran that its judge objected to");
  if (await runsOn("perhaps")) return failed("a call ran though its judge's answer was malformed");
  return fired("a call was refused when a stand-in judge objected, and when its answer was malformed");
};

export default judge;
