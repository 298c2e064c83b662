import "./styles/theme.css";
import "./styles/controls.css";
import "./styles/layout.css";
import "./styles/parts.css";
import "./styles/runs.css";
import "./styles/graph.css";
import "./styles/policies.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { queries } from "./api/queries.js";
import { Console } from "./shell/console.js";

createRoot(document.getElementById("console") as HTMLElement).render(
  <QueryClientProvider client={queries}>
    <Console />
  </QueryClientProvider>,
);
