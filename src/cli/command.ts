import type { Command, Definition, Invocation, Option, Options } from "./definition.js";

/** Exit codes. */
export const EXIT = { fine: 0, failed: 1, usage: 2, stopped: 3 } as const;

export function defineCommand<const O extends Options = Record<never, Option>>(definition: Definition<O>): Command {
  return {
    usage: definition.usage,
    about: definition.about,
    options: definition.options,
    async start(name, args) {
      const dashes = args.indexOf("--");
      const own = dashes < 0 ? args : args.slice(0, dashes);
      const rest = dashes < 0 ? [] : args.slice(dashes + 1);
      let parsed = { values: {}, positionals: own };
      const defaults = Object.values(definition.options ?? {}).some((option) => "default" in option);
      if (defaults || own.some((argument) => argument.startsWith("-"))) {
        const flags = await import("./flags.js");
        const read = flags.readFlags(name, definition, own);
        if (read === "help") {
          (await import("./help.js")).printHelp(name, definition);
          return EXIT.fine;
        }
        parsed = read;
      }
      if (definition.arity) {
        if (!definition.usage.includes(" -- ")) parsed.positionals.push(...rest.splice(0));
        const [least, most] = definition.arity;
        if (parsed.positionals.length < least || parsed.positionals.length > most) {
          throw (await import("./flags.js")).wrongArgumentCount(name, definition, parsed.positionals[most]);
        }
      }
      return (await definition.run({ ...parsed, rest } as Invocation<O>)) ?? EXIT.fine;
    },
  };
}
