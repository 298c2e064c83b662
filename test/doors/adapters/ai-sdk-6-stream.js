import * as ai from "ai-6";
import { playOn } from "../ai-sdk/play.js";

export default playOn(ai, "streamText");
