import type { ReactNode } from "react";
import { whole } from "./format.js";

const MAX_SHOWN = 50;

interface TotalsProps<Item> {
  readonly title: string;
  readonly of: readonly Item[];
  /** What an item is, and the figure beside it. */
  children(item: Item): readonly [what: ReactNode, figure?: ReactNode];
}

/** A titled list with a figure in each row. An empty one is left out. */
export function Totals<Item>({ title, of, children }: TotalsProps<Item>) {
  if (of.length === 0) return null;
  return (
    <section className="stack tight" aria-label={title}>
      <h3>{title}</h3>
      <ul className="rows">
        {of.slice(0, MAX_SHOWN).map((item, index) => {
          const [what, figure] = children(item);
          return (
            // biome-ignore lint/suspicious/noArrayIndexKey: a row has no state
            <li key={index}>
              <div className="grow">{what}</div>
              <span className="figure">{figure}</span>
            </li>
          );
        })}
        {of.length > MAX_SHOWN && <li className="muted">and {whole(of.length - MAX_SHOWN)} more</li>}
      </ul>
    </section>
  );
}
