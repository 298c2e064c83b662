import assert from "node:assert/strict";
import { test } from "node:test";
import { formatSize, parseSize } from "../../dist/text/size.js";

test("a size is read in any common spelling, and never without its unit", () => {
  assert.deepEqual(["512M", "512 mb", "0.5GiB"].map(parseSize), Array(3).fill(2 ** 29));
  assert.deepEqual(["512", "-1G", "1,000M", "M", ""].map(parseSize), Array(5).fill(undefined));
  assert.deepEqual([1, 2 ** 29, 1.5 * 2 ** 30].map(formatSize), ["1 KB", "512 MB", "1.5 GB"]);
});
