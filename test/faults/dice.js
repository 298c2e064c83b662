/** Seeded chance: the same seed gives the same throws. */
export function diceOf(seed) {
  let state = seed >>> 0;
  function next() {
    state = (state + 0x9e3779b9) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  }
  const between = (least, most) => least + Math.floor(next() * (most - least + 1));
  return {
    next,
    between,
    chance: (odds) => next() < odds,
    pick: (choices) => choices[between(0, choices.length - 1)],
    /** As likely to be 1 to 10 as 100 to 1,000. */
    upTo: (most) => Math.floor(most ** next()),
  };
}
