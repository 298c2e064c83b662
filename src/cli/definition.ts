// What a command declares: its usage, its flags and how it runs.

export interface Option {
  readonly type: "string" | "boolean";
  readonly short?: string;
  readonly multiple?: boolean;
  readonly default?: string | boolean;
  /** What stands for its value in the help, such as `FILE`. */
  readonly value?: string;
  /** Its line in the help. */
  readonly about?: string;
}

export type Options = Readonly<Record<string, Option>>;

type One<O extends Option> = O["type"] extends "string" ? string : boolean;
type Value<O extends Option> = O extends { multiple: true } ? One<O>[] : One<O>;

export interface Invocation<O extends Options> {
  readonly values: {
    readonly [Name in keyof O]: Value<O[Name]> | (O[Name] extends { default: unknown } ? never : undefined);
  };
  readonly positionals: string[];
  /** What follows `--`. */
  readonly rest: string[];
}

export interface Definition<O extends Options = Options> {
  /** Its forms, a line each, such as `stop TARGET [--reason R]`. */
  readonly usage: string;
  /** Paragraphs for `--help`, below the summary. */
  readonly about?: string;
  readonly options?: O;
  /** The fewest and the most positionals. With this, and no ` -- ` in `usage`, what follows `--` is positional too. */
  readonly arity?: readonly [least: number, most: number];
  /** Resolves with the exit code, or with nothing for 0, after which the process ends. A thrown `InputError` exits with 2. */
  // biome-ignore lint/suspicious/noConfusingVoidType: most commands return nothing
  run(invocation: Invocation<O>): Promise<number | void>;
}

export interface Command extends Pick<Definition, "usage" | "about" | "options"> {
  start(name: string, args: string[]): Promise<number>;
}
