import { playOn } from "../openai-agents/play.js";

export default playOn({ stream: true });
