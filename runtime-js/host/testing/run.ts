// The tests of one file: a tree that grows as they are declared, and runs one test at a time.
//
// Deno's `node:test` needs Deno's own runner behind it, and passes a test whose `after` hook throws.

import type { AsyncLocalStorage } from "node:async_hooks";
import { callSite, failureOf } from "../failure.ts";
import { hasOpenQuestions, tell } from "../mailbox.ts";
import { nodeModule } from "../modules/builtins.ts";
import { Snapshots } from "./snapshots.ts";

export type Body = (context: object, done?: (error?: unknown) => void) => unknown;
export type HookKind = "before" | "after" | "beforeEach" | "afterEach";

export interface Options {
  /** `skip` and `todo` may hold the reason. */
  skip?: boolean | string;
  todo?: boolean | string;
  only?: boolean;
  timeout?: number;
  signal?: AbortSignal;
  plan?: number;
}

export interface RunOptions {
  /** The test file. */
  entry?: string;
  /** Whether a test that is marked `only` fails, and hides no other. */
  refusesOnly?: boolean;
  updatesSnapshots?: boolean;
}

/** How long a file that has ended waits for its timers. */
const LINGER_MS = 2000;

export class Run {
  readonly filters: string[];
  readonly refusesOnly: boolean;
  readonly snapshots: Snapshots;
  /** The timers are saved because a test may mock them. */
  readonly timers = { setTimeout, clearTimeout, now: Date.now };
  readonly root: Test;
  /** The tests that are running, with the innermost last. */
  readonly running: Test[] = [];
  readonly #scope: AsyncLocalStorage<Test>;
  hasOnly = false;
  /** Whether every test so far has run and passed. */
  isComplete: boolean;
  /** The tests and suites that have begun, and have not ended. */
  unfinished = 0;

  constructor(filters: string[], options: RunOptions = {}) {
    const {
      entry = process.argv[1] ?? "",
      refusesOnly = false,
      updatesSnapshots = false,
    } = options;
    const hooks = nodeModule<typeof import("node:async_hooks")>("node:async_hooks");
    this.#scope = new hooks.AsyncLocalStorage();
    this.filters = filters;
    this.refusesOnly = refusesOnly;
    this.snapshots = new Snapshots(entry, updatesSnapshots);
    this.isComplete = filters.length === 0;
    this.root = new Test(this, undefined, "", {});
  }

  /** The test or suite from whose code this is called. */
  get current(): Test {
    return this.#scope.getStore() ?? this.root;
  }

  within<Result>(test: Test, work: () => Result): Result {
    return this.#scope.run(test, work);
  }

  /** Waits for what tests have left running, which may yet fail, or declare another test. */
  async settle(): Promise<void> {
    const { now, setTimeout } = this.timers;
    const deadline = now() + LINGER_MS;
    const hasTimers = () => process.getActiveResourcesInfo().includes("Timeout");
    do {
      await new Promise((resolve) => setTimeout(resolve, 1));
    } while (this.unfinished > 0 || (now() < deadline && (hasOpenQuestions() || hasTimers())));
  }

  /** Fails the running test with an error that nothing has caught. */
  interrupt(error: unknown): void {
    (this.running.at(-1) ?? this.root).interrupt(error);
  }
}

/** A test, or else a suite, which has no body. The file is a suite with no parent. */
export class Test {
  readonly path: string[];
  readonly options: Options;
  readonly hooks: Record<HookKind, Body[]> = {
    before: [],
    after: [],
    beforeEach: [],
    afterEach: [],
  };
  /** These run after the test's hooks, last first. */
  readonly cleanups: (() => unknown)[] = [];
  readonly controller = new AbortController();
  /** The `t` that its body and hooks are given. */
  context: object = {};
  /** How many assertions and subtests it has had, for `t.plan`. */
  count = 0;

  readonly #run: Run;
  readonly #parent?: Test;
  readonly #body?: Body;
  readonly #location: object | null;
  readonly #children: Test[] = [];
  readonly #errors: unknown[] = [];
  readonly #opened = Promise.withResolvers<void>();
  readonly #interrupted = Promise.withResolvers<never>();
  /** Settles when the last child so far has run. */
  #queue: Promise<void> = this.#opened.promise;
  #declaring: unknown;
  #prepared: Promise<void> = Promise.resolve();
  #failedChildren = 0;

  constructor(run: Run, parent: Test | undefined, name: string, options: Options, body?: Body) {
    this.path = parent ? [...parent.path, name] : [];
    this.options = { ...options };
    this.#run = run;
    this.#parent = parent;
    this.#body = body;
    this.#location = parent ? callSite() : null;
    this.#interrupted.promise.catch(() => {});
    if (options.only && run.refusesOnly) {
      const remedy = "remove it, or pass --allow-only";
      this.#errors.push(
        new Error(`\`only\` would keep CI from running the other tests; ${remedy}`),
      );
    } else if (options.only) {
      run.hasOnly = true;
    }
  }

  /**
   * Settles when the child has run. In a suite it settles at once, as children run after all are
   * added.
   */
  add(child: Test): Promise<void> {
    this.count += 1;
    this.#children.push(child);
    this.#queue = this.#queue.then(() => {
      this.#run.unfinished += 1;
      return child.#runAndReport().finally(() => this.#run.unfinished--);
    });
    return this.#body || !this.#parent ? this.#queue : Promise.resolve();
  }

  /** Calls a suite's function, which declares its children. */
  declare(declare: Body): void {
    const declaring = this.#run.within(this, () => Promise.try(declare, this.context));
    this.#declaring = declaring.catch((error) => this.#errors.push(error));
  }

  interrupt(error: unknown): void {
    if (this.#body) this.#interrupted.reject(error);
    if (!this.#errors.includes(error)) this.#errors.push(error);
  }

  /** Tests start after the file's synchronous part, since it may go on to await one. */
  async runFile(evaluate: () => Promise<unknown>): Promise<void> {
    this.#run.timers.setTimeout.call(undefined, this.#opened.resolve, 0);
    await this.#attempt(evaluate);
    await this.#finish();
    await this.#run.settle();
    if (process.exitCode) this.#errors.push(`it set the exit code to ${process.exitCode}`);
    if (this.#errors.length > 0) await this.#report(0);
  }

  async #runAndReport(): Promise<void> {
    await this.#declared();
    if (!this.#matchesFilters()) return;
    if (!this.#isChosen()) this.options.skip ||= "another test is marked `only`";
    if (this.options.skip) return this.#report(0);

    const { running, timers } = this.#run;
    running.push(this);
    await tell({ type: "started", path: this.path });
    const start = timers.now();
    await this.#run.within(this, () => this.#runWithHooks());
    running.splice(running.indexOf(this), 1);
    if (this.#body || this.#errors.length > 0) await this.#report(timers.now() - start);
    const hasFailed = !this.options.todo && (this.#errors.length > 0 || this.#failedChildren > 0);
    if (hasFailed && this.#parent) this.#parent.#failedChildren += 1;
  }

  async #runWithHooks(): Promise<void> {
    const around = this.#body ? this.#ancestors() : [];
    await this.#attempt(async () => {
      for (const ancestor of this.#ancestors().toReversed()) await ancestor.#prepare();
      for (const hook of around.toReversed().flatMap(({ hooks }) => hooks.beforeEach)) {
        await call(hook, this.context);
      }
    });
    this.#opened.resolve();
    const body = this.#body;
    if (body && this.#errors.length === 0) await this.#attempt(() => this.#runBody(body));
    await this.#finish(around.flatMap(({ hooks }) => hooks.afterEach));
  }

  async #runBody(body: Body): Promise<void> {
    const { signal } = this.options;
    const timeout = [this, ...this.#ancestors()].find(({ options }) => options.timeout)?.options
      .timeout;
    const { setTimeout, clearTimeout } = this.#run.timers;
    const expire = () => this.interrupt(new Error(`the test timed out after ${timeout} ms`));
    const timer = timeout && timeout < 2 ** 31 ? setTimeout(expire, timeout) : undefined;
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => this.interrupt(signal.reason));
    try {
      await Promise.race([call(body, this.context), this.#interrupted.promise]);
    } finally {
      clearTimeout(timer);
    }
    const { plan = this.count } = this.options;
    if (plan !== this.count)
      throw new Error(`it planned ${plan} assertions, and made ${this.count}`);
  }

  /** Runs the `before` hooks that have not run. Once one has failed, so does every child. */
  #prepare(): Promise<void> {
    for (const hook of this.hooks.before.splice(0)) {
      const runHook = () => this.#run.within(this, () => call(hook, this.context));
      this.#prepared = this.#prepared.then(runHook);
    }
    return this.#prepared;
  }

  async #finish(afterEach: Body[] = []): Promise<void> {
    for (let last: unknown; last !== this.#queue; await last) last = this.#queue;
    if (this.#body && this.#failedChildren > 0 && this.#errors.length === 0) {
      this.#errors.push(`${this.#failedChildren} of its subtests failed`);
    }
    for (const hook of [...this.hooks.after, ...afterEach]) {
      await this.#attempt(() => call(hook, this.context));
    }
    for (const cleanup of this.cleanups.toReversed()) await this.#attempt(cleanup);
    this.controller.abort();
  }

  async #attempt(work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!this.#errors.includes(error)) this.#errors.push(error);
    }
  }

  #report(milliseconds: number): Promise<void> {
    const { skip, todo } = this.options;
    const reason = (given: boolean | string, word: string) => (given === true ? word : given);
    const hasFailed = this.#errors.length > 0;
    // A test that calls `t.skip()` and then throws has still failed.
    const skipped = todo
      ? reason(todo, "to do")
      : skip && !hasFailed
        ? reason(skip, "")
        : undefined;
    const failures = skipped === undefined ? this.#errors.map((error) => failureOf(error)) : [];
    if (hasFailed || skip || todo) this.#run.isComplete = false;
    const [path, location] = [this.path, this.#location];
    return tell({ type: "finished", path, location, milliseconds, skipped, failures });
  }

  async #declared(): Promise<void> {
    await this.#declaring;
    for (const child of this.#children) await child.#declared();
  }

  /** Lists the enclosing suites and tests, nearest first. */
  #ancestors(): Test[] {
    return this.#parent ? [this.#parent, ...this.#parent.#ancestors()] : [];
  }

  #matchesFilters(): boolean {
    const { filters } = this.#run;
    const name = this.path.join(" > ");
    const isNamed = filters.length === 0 || filters.some((filter) => name.includes(filter));
    return isNamed || this.#children.some((child) => child.#matchesFilters());
  }

  #isChosen(): boolean {
    const holdsOnly = (test: Test): boolean => test.options.only || test.#children.some(holdsOnly);
    if (!this.#run.hasOnly || holdsOnly(this)) return true;
    // Otherwise it needs a marked ancestor that has singled out none of its children.
    const marked = this.#ancestors().find(holdsOnly);
    return marked !== undefined && !marked.#children.some(holdsOnly);
  }
}

/** A function that takes a second argument has not ended until it calls that. */
async function call(body: Body, context: object): Promise<void> {
  if (body.length < 2) return void (await body.call(context, context));
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  const done = (error?: unknown) => (error ? reject(error) : resolve());
  await Promise.all([Promise.try(() => body.call(context, context, done)), promise]);
}
