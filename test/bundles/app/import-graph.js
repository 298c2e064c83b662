// Only LangGraph: the other two SDKs themselves need a `require` banner in an ES module from esbuild.
import * as tools from "@langchain/core/tools";
import * as langgraph from "@langchain/langgraph";
import * as prebuilt from "@langchain/langgraph/prebuilt";
import * as killcord from "killcord";
import * as graphDoor from "killcord/langgraph";
import { serve } from "./serve.js";

serve({ tools, langgraph, prebuilt, killcord, graphDoor });
