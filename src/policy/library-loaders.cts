// A `require` with a literal name is the one way to load on demand that needs no `await` and that bundlers follow.
export = {
  bash: (): unknown => require("unbash"),
  cel: (): unknown => require("@marcbachmann/cel-js"),
  re2: (): unknown => require("re2js"),
  yaml: (): unknown => require("yaml"),
};
