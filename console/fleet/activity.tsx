import { formatCost, sumCosts } from "../../src/prices/cost.js";
import type { Series } from "../../src/server/activity.js";
import { formatDuration } from "../../src/text/duration.js";
import { useGet } from "../api/queries.js";
import { lazyComponent } from "../parts/error-boundary.js";
import { Loaded } from "../parts/error-note.js";
import { Choice } from "../parts/field.js";
import { count, dollars, whole } from "../parts/format.js";
import { useRoute } from "../shell/route.js";

const Chart = lazyComponent(() => import("../parts/chart.js"));

const MINUTE = 60_000;
const SPANS = { "15m": 15 * MINUTE, "1h": 60 * MINUTE, "24h": 1440 * MINUTE, "7d": 10_080 * MINUTE } as const;

export function Activity({ agent }: { agent: string | undefined }) {
  const { query, set } = useRoute();
  const [name, span] = Object.entries(SPANS).find(([name]) => name === query.span) ?? ["1h", SPANS["1h"]];
  const series = useGet<Series>("activity", { agent, span }, { every: 5000, keep: true });
  return (
    <section className="stack tight">
      <div className="row between">
        <h2>Activity of {agent ?? "all agents"}</h2>
        <Choice
          label="Time"
          value={name}
          of={Object.keys(SPANS).map((each) => [each, `Last ${each}`])}
          set={(span) => set({ span })}
        />
      </div>
      <Loaded query={series}>
        {({ points, step, complete }) => {
          const sum = (figure: "refused" | "steps" | "tokens") =>
            points.reduce((total, point) => total + point[figure], 0);
          const times = points.map(({ at }) => at);
          const each = formatDuration(step);
          return (
            <div className="charts">
              <figure className="card">
                <figcaption>
                  <span className="big">{formatCost(sumCosts(points))}</span> spent, on {count(sum("tokens"), "token")}
                </figcaption>
                <Chart
                  {...{ times, shape: "bars", tone: "accent", format: dollars }}
                  label={`Spend in each ${each}`}
                  values={points.map(({ usd }) => usd)}
                />
              </figure>
              <figure className="card">
                <figcaption>
                  <span className="big">{whole(sum("refused"))}</span> refused, of {count(sum("steps"), "action")}
                </figcaption>
                <Chart
                  {...{ times, shape: "bars", tone: "warn", format: whole }}
                  label={`Refusals in each ${each}`}
                  values={points.map(({ refused }) => refused)}
                />
              </figure>
              {!complete && (
                <p className="muted">This period has too many records, so the charts leave out the oldest.</p>
              )}
            </div>
          );
        }}
      </Loaded>
    </section>
  );
}
