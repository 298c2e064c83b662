// Without the OpenAI Agents SDK, which itself needs a `require` banner in an ES module from esbuild.
import * as modules from "./imported.js";
import { serve } from "./serve.js";

serve(modules);
