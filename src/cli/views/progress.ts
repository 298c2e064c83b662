const WIDTH = 24;
const REDRAW = 100;

/** One line on stderr that redraws itself. It shows nothing unless that is a terminal. */
export class ProgressBar {
  readonly #shown = process.stderr.isTTY && process.env.TERM !== "dumb";
  #drawn = -Infinity;

  /** `share` runs from 0 to 1, and is undefined when the total is not known. */
  draw(share: number | undefined, words: string): void {
    if (!this.#shown || performance.now() - this.#drawn < REDRAW) return;
    this.#drawn = performance.now();
    const done = Math.min(1, share ?? 0);
    const bar = `[${"#".repeat(Math.round(WIDTH * done)).padEnd(WIDTH, "-")}] ${Math.floor(100 * done)}% `;
    const line = `${share === undefined ? "" : bar}${words}`;
    process.stderr.write(`\r${line.slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`);
  }

  /** Call it before printing anything else. */
  clear(): void {
    if (this.#drawn > -Infinity) process.stderr.write("\r\x1b[K");
    this.#drawn = -Infinity;
  }
}
