// Calls one of a plugin's handlers as Cline would, and says what came of it. The answer is the
// `Observation` of `crates/base/src/protocol/trial.rs`.

import { op_clinch_refusal_count, op_dispatch_exception } from "ext:core/ops";
import { spawns } from "../corrections/spawn.ts";
import { failureOf } from "../failure.ts";
import { microtasks } from "../inbox.ts";
import { emitEvent } from "../wire.ts";
import { causeOf, markDeliberateErrors } from "./errors.ts";
import { describeResult } from "./results.ts";
import { hasGained, hideWatching, isPlain, Watch } from "./watch.ts";

export interface Trial {
  handler: { hook: string } | { registered: number };
  argument: unknown;
  context: object | null;
}

type Fields = Record<string, unknown>;

/** How long a call may go on after a refusal. It is then taken to be trying again. */
const GRACE_MS = 250;

let prints = 0;
/** The plugin may replace the global ones. */
let timers: Pick<typeof globalThis, "setInterval" | "clearInterval">;

/** This comes before the import, since a module may keep what it finds then. */
export function prepareTrials(): void {
  timers = { setInterval, clearInterval };
  markDeliberateErrors();
  hideWatching();
  const { log } = console;
  console.log = (...values) => {
    prints += 1;
    log(...values);
  };
}

/** An error has a stack, which an exit has not. */
function exitWithError(): void {
  op_dispatch_exception(new Error("it calls `process.exit`"), false);
}

/** Cline passes no `this`, and each handler gets a copy of its argument. */
export async function observe(handler: unknown, { argument, context }: Trial): Promise<object> {
  process.exit = exitWithError as typeof process.exit;
  const [watch, contextWatch] = [new Watch(), new Watch()];
  const before = { refusals: op_clinch_refusal_count(), spawns: spawns.count, prints };
  const wasRefused = () => op_clinch_refusal_count() > before.refusals;
  const copy = watch.copy(argument);
  const args = argument === null ? [] : [copy];
  if (context) {
    const { signal } = new AbortController();
    args.push(contextWatch.copy({ ...context, signal, emitEvent, emitUpdate() {} }));
  }

  const { promise: abandoned, resolve: abandon } = Promise.withResolvers<undefined>();
  let isLate = false;
  const timer = timers.setInterval.call(
    undefined,
    () => {
      if (isLate) abandon(undefined);
      isLate = wasRefused();
    },
    GRACE_MS,
  );
  const ended = Promise.try(() => Reflect.apply(handler as () => unknown, undefined, args)).then(
    (result) => ({ result }),
    (thrown: unknown) => ({ thrown }),
  );
  const end = await Promise.race([ended, abandoned]);
  timers.clearInterval.call(undefined, timer);
  const [reads, contextReads] = [watch.end(), contextWatch.end()];
  await microtasks();

  return {
    outcome: !end
      ? { type: "abandoned" }
      : "result" in end
        ? describeResult(end.result, context !== null)
        : describeError(end.thrown),
    reads,
    contextReads,
    takenForText: [...watch.takenForText.values()],
    changed: (context ? [] : changes(argument, copy, watch, reads)).map((field) => ({
      field,
      location: field ? watch.assigned.get(field) : watch.assigned.values().next().value,
    })),
    wasRefused: wasRefused(),
    ranProgram: spawns.count > before.spawns,
    printed: prints > before.prints,
  };
}

function describeError(thrown: unknown): object {
  const name = thrown instanceof Error ? String(thrown.name) : "";
  return { type: "threw", failure: failureOf(thrown), name, cause: causeOf(thrown) };
}

function changes(given: unknown, copy: unknown, watch: Watch, reads: { path: string }[]): string[] {
  if (!isPlain(given)) return watch.assigned.size > 0 || hasGained(given, copy) ? [""] : [];
  const isChanged = (key: string) =>
    watch.assigned.has(key) ||
    (reads.some(({ path }) => path === key) && hasGained(given[key], (copy as Fields)[key]));
  return Object.keys(given).filter((key) => key !== "snapshot" && isChanged(key));
}
