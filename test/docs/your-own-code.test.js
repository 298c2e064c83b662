import { test } from "node:test";
import { GUIDE, openGuide } from "../support/docs.js";
import { needsPython, PYTHON, pythonEnv } from "../support/python.js";

test("the guide to guarding your own code prints what it shows", GUIDE, (t) =>
  openGuide(t, "guides/your-own-code.md").follow(),
);

test("the guide to Python prints what it shows", { skip: GUIDE.skip || needsPython().skip }, (t) => {
  const guide = openGuide(t, "guides/python.md", { edit: (text) => text.replace(/^python /, `'${PYTHON}' `) });
  Object.assign(guide.env, pythonEnv());
  return guide.follow();
});
