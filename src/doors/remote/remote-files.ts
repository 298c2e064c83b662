// Rules are judged at once, and an agent in another process takes time to answer. So an action is judged as if what is
// unknown did not exist, the agent is asked for whatever was looked for, and the action is judged again.
import { sep } from "node:path";
import { Unavailable } from "../../errors.js";
import type { RemoteAgent } from "../../gate/action.js";
import type { Disk } from "../../host/disk.js";
import { homeFolder } from "../../host/home.js";
import type { ConcealedContent } from "./concealed.js";
import { MOST_REDACTION_ROUNDS, type Redactions } from "./redactions.js";
import type { Answer, Ask, Origin } from "./requests.js";

const MOST_PATHS = 10_000;
const MOST_ROUNDS = 100;

type PathInfo = Answer<"paths">[number];

/** One action's view of the agent's machine. A link may change between two actions, so nothing is kept longer. */
export class RemoteFiles implements RemoteAgent, Disk {
  readonly disk: Disk = this;
  readonly #known = new Map<string, PathInfo>();
  readonly #wanted = new Set<string>();
  #stateWanted = false;
  #rounds = 0;
  #redactionRounds = 0;

  constructor(
    private readonly origin: Origin,
    private readonly ask: Ask,
    private readonly redactions?: Redactions,
    readonly concealed?: ConcealedContent,
  ) {}

  get folder(): string {
    return this.origin.cwd;
  }

  get home(): string {
    return this.origin.home;
  }

  get state(): string {
    return homeFolder(this.origin.env, this.origin.home);
  }

  get env(): NodeJS.ProcessEnv {
    return this.origin.env;
  }

  walk(path: string): string | undefined {
    const look = this.#lookUp(path);
    if (look?.hidden) throw new Error("the agent may not look there");
    return look?.place;
  }

  exists(path: string): boolean {
    return this.#lookUp(path)?.exists ?? false;
  }

  /** Stands in for a state that was not sent, until something looks into it. */
  standIn(): object {
    const wanting = <T>(answer: T) => {
      return (): T => {
        this.#stateWanted = true;
        return answer;
      };
    };
    const none = wanting(undefined);
    return new Proxy({}, { get: none, getOwnPropertyDescriptor: none, has: wanting(false), ownKeys: wanting([]) });
  }

  fetchMissing(): ReturnType<RemoteAgent["fetchMissing"]> {
    if (this.#stateWanted) {
      this.#stateWanted = false;
      return this.ask("state").then((state) => this.concealed?.withState(state) ?? { state });
    }
    const content = this.concealed?.fetchMissing();
    if (content) return content;
    if (this.#wanted.size > 0) return this.#fetchPaths([...this.#wanted]);
    const learning = this.#redactionRounds < MOST_REDACTION_ROUNDS ? this.redactions?.learn(this.ask) : undefined;
    if (learning) this.#redactionRounds++;
    return learning?.then(() => undefined);
  }

  #lookUp(path: string): PathInfo | undefined {
    const known = this.#known.get(path);
    if (!known) this.#wanted.add(path);
    return known;
  }

  async #fetchPaths(paths: string[]): Promise<undefined> {
    this.#wanted.clear();
    if (this.origin.separator !== sep) {
      throw new Unavailable("Its paths cannot be judged: this killcord's system writes paths in another way.");
    }
    if (++this.#rounds > MOST_ROUNDS || this.#known.size + paths.length > MOST_PATHS) {
      throw new Unavailable("It names too many paths to be judged.");
    }
    const looks = await this.ask("paths", { paths });
    for (const [index, path] of paths.entries()) this.#known.set(path, looks[index] ?? { exists: false, hidden: true });
  }
}
