// A `require` with a literal name is the one way to load on demand that needs no `await` and that bundlers follow.
export = {
  bash: (): typeof import("unbash") => require("unbash"),
  cel: (): typeof import("@marcbachmann/cel-js") => require("@marcbachmann/cel-js"),
  re2: (): typeof import("re2js") => require("re2js"),
  yaml: (): typeof import("yaml") => require("yaml"),
};
