import { overstaying } from "../overstaying.js";

export default overstaying("stall", "50ms", "an agent silent for longer than --stall");
