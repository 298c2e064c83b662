import * as ai from "ai";
import { playOn } from "../ai-sdk/play.js";

export default playOn(ai, "generateText");
