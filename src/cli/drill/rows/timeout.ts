import { overstaying } from "../overstaying.js";

export default overstaying("timeout", "50ms", "an agent past its --timeout");
