import { test } from "node:test";
import { GUIDE, openGuide } from "../support/docs.js";

test("the guide to loops prints what it shows", GUIDE, (t) => openGuide(t, "guides/loops.md").follow());
