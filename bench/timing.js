export function percentile(values, share) {
  const sorted = [...values].sort((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * share))];
}

export const median = (values) => percentile(values, 0.5);

/**
 * Microseconds a call for each contender: the median of `rounds` batches. The contenders take turns, so that a busy
 * machine slows them alike. The first round only warms up.
 */
export async function race(contenders, { rounds = 15, batch = 200 } = {}) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (const [name, call] of Object.entries(contenders)) {
      const started = performance.now();
      for (let i = 0; i < batch; i++) {
        const pending = call(round * batch + i);
        if (pending instanceof Promise) await pending;
      }
      if (round > 0) samples[name].push(((performance.now() - started) * 1000) / batch);
    }
  }
  return Object.fromEntries(Object.entries(samples).map(([name, values]) => [name, median(values)]));
}
