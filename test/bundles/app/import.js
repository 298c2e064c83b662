import * as modules from "./imported.js";
import { serve } from "./serve.js";

serve(modules);
