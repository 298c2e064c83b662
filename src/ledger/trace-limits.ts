// What a sender keeps to, and a server checks.
export const MOST_NODES = 500;
export const MOST_EDGES = 2000;
/** In one batch of span events. */
export const MOST_EVENTS = 100;
