import { exported } from "../exported.js";
import { failed, fired, type Row } from "../row.js";
import { STAND_IN } from "../stand-in.js";

const otel: Row = async (ground) =>
  (await exported(ground, "otel")).includes(`execute_tool ${STAND_IN}`)
    ? fired("a stand-in collector was sent a tool call's span")
    : failed("a tool call's span did not reach the stand-in collector");

export default otel;
