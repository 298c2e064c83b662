import { exported } from "../exported.js";
import { failed, fired, type Row } from "../row.js";

const langfuse: Row = async (ground) =>
  (await exported(ground, "langfuse")).includes("killcord_stop")
    ? fired("a stand-in for Langfuse was sent a stopped run's score")
    : failed("a stopped run's score did not reach the stand-in for Langfuse");

export default langfuse;
