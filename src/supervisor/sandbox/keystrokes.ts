const TIOCSTI = 0x5412;
const TIOCLINUX = 0x541c;

/** For each processor: the kernel's name for each calling convention that it runs, and the number of `ioctl` in it. */
const IOCTL: Partial<Record<NodeJS.Architecture, [convention: number, call: number][]>> = {
  x64: [
    [0xc000003e, 16],
    [0xc000003e, 0x40000000 + 514],
    [0x40000003, 54],
  ],
  arm64: [
    [0xc00000b7, 29],
    [0x40000028, 54],
  ],
};

type Instruction = [code: number, skipIfTrue: number, skipIfFalse: number, operand: number];

const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const equals = (value: number, yes: number, no: number): Instruction => [0x15, yes, no, value];
const ALLOW: Instruction = [0x06, 0, 0, 0x7fff0000];
const REFUSE_WITH_EPERM: Instruction = [0x06, 0, 0, 0x00050001];

// Offsets in the kernel's `seccomp_data`.
const [CALL, CONVENTION, SECOND_ARGUMENT] = [0, 4, 24];

/**
 * A seccomp filter that refuses the two calls by which a process types into its terminal, and so into the user's shell
 * after the run. Bubblewrap's own answer is a new session, which would take the terminal from an interactive agent.
 */
export function keystrokeFilter(): Buffer | undefined {
  const calls = IOCTL[process.arch];
  if (!calls) return undefined;
  const program = [
    ...calls.flatMap(([convention, call], at) => [
      load(CONVENTION),
      equals(convention, 0, 2),
      load(CALL),
      equals(call, 4 * (calls.length - 1 - at) + 1, 0),
    ]),
    ALLOW,
    load(SECOND_ARGUMENT),
    equals(TIOCSTI, 2, 0),
    equals(TIOCLINUX, 1, 0),
    ALLOW,
    REFUSE_WITH_EPERM,
  ];
  const bytes = Buffer.alloc(8 * program.length);
  program.forEach(([code, yes, no, operand], at) => {
    bytes.writeUInt16LE(code, 8 * at);
    bytes.set([yes, no], 8 * at + 2);
    bytes.writeUInt32LE(operand, 8 * at + 4);
  });
  return bytes;
}
