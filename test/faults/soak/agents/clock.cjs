// Preloaded, it moves this one process's wall clock, at its start and every few seconds.
const { note } = require("./journal.cjs");

const SHIFTS = [0, 0, 2000, 20_000, -2000, -90_000, -3_600_000];
let shift = 0;

function move() {
  const next = SHIFTS[Math.floor(Math.random() * SHIFTS.length)];
  if (next !== shift) note({ is: "count", group: "faults", kind: next > shift ? "clock forward" : "clock back" });
  shift = next;
}

const { now } = Date;
Date.now = () => now() + shift;
globalThis.Date = new Proxy(Date, {
  construct: (Real, given, target) => Reflect.construct(Real, given.length > 0 ? given : [Date.now()], target),
});
move();
setInterval(move, 4000).unref();
