import { overstaying } from "../overstaying.js";

export default overstaying("memory", "1M", "an agent over its --memory");
