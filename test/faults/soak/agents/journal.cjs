// Every process of a site writes to one pipe. A short write to a pipe is whole, so the order there is the true order.
const { openSync, writeSync } = require("node:fs");

let pipe;

exports.note = (entry) => {
  pipe ??= openSync(process.env.TEST_JOURNAL, "w");
  writeSync(pipe, `${JSON.stringify(entry)}\n`);
};
