import * as agents from "@openai/agents";
import * as modules from "./imported.js";
import { serve } from "./serve.js";

serve({ ...modules, agents });
