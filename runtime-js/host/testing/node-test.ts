// Implements the parts of `node:test` that test files use. The mocks are Deno's.

import { isRecord } from "../../cline/index.ts";
import { nodeModule } from "../modules/builtins.ts";
import { type Body, type HookKind, type Options, type Run, Test } from "./run.ts";

type Declare = (...args: unknown[]) => Promise<void>;
type Mock = typeof import("node:test").mock;

const HOOKS: HookKind[] = ["before", "after", "beforeEach", "afterEach"];

export function createNodeTest(run: Run): object {
  run.root.context = createContext(run, run.root);
  const test = declarer(run, () => run.current, false);
  const suite = declarer(run, () => run.current, true);
  const snapshot = run.snapshots.settings;
  const exports = {
    test,
    it: test,
    suite,
    describe: suite,
    snapshot,
    ...hookAdders(() => run.current),
  };
  return Object.defineProperty(Object.assign(test, exports), "mock", {
    get: mock,
    enumerable: true,
  });
}

function mock(): Mock {
  return nodeModule<{ mock: Mock }>("node:test").mock;
}

/** Makes `test` or `describe`, with its `.skip`, `.todo` and `.only`. */
function declarer(run: Run, parent: () => Test, isSuite: boolean): Declare {
  // Each of the name, the options and the function may be left out.
  const declare = (marks: Options, ...args: unknown[]) => {
    const body = args.find((arg) => typeof arg === "function") as Body | undefined;
    const name = args.find((arg) => typeof arg === "string") ?? (body?.name || "<anonymous>");
    const options = { ...args.find(isRecord), ...marks };
    const test = new Test(run, parent(), name, options, isSuite ? undefined : (body ?? (() => {})));
    test.context = createContext(run, test);
    if (isSuite && body && !options.skip) test.declare(body);
    return parent().add(test);
  };
  const marked = (marks: Options) => declare.bind(undefined, marks);
  return Object.assign(marked({}), {
    skip: marked({ skip: true }),
    todo: marked({ todo: true }),
    only: marked({ only: true }),
  });
}

function hookAdders(owner: () => Test): object {
  const adder = (kind: HookKind) => (hook: Body) => {
    if (typeof hook !== "function") throw new TypeError(`${kind} takes a function`);
    owner().hooks[kind].push(hook);
  };
  return Object.fromEntries(HOOKS.map((kind) => [kind, adder(kind)]));
}

function createContext(run: Run, test: Test): object {
  const { options } = test;
  return {
    ...hookAdders(() => test),
    name: test.path.at(-1) ?? "<root>",
    fullName: test.path.join(" > "),
    signal: test.controller.signal,
    test: declarer(run, () => test, false),
    diagnostic: (message: string) => console.log(message),
    skip: (reason?: string) => void Object.assign(options, { skip: reason || true }),
    todo: (reason?: string) => void Object.assign(options, { todo: reason || true }),
    plan: (plan: number) => void Object.assign(options, { plan }),
    get assert(): object {
      return countingAssert(run, test);
    },
    get mock(): Mock {
      test.cleanups.push(() => {
        mock().restoreAll();
        mock().timers.reset();
      });
      return mock();
    },
  };
}

function countingAssert({ snapshots }: Run, test: Test): object {
  const own: Record<string, unknown> = {
    snapshot: snapshots.assert.bind(snapshots, test.path.join(" > ")),
    fileSnapshot: snapshots.assertFile.bind(snapshots),
  };
  return new Proxy(nodeModule<Record<string, unknown>>("node:assert"), {
    get(assert, name: string) {
      const method = Object.hasOwn(own, name) ? own[name] : assert[name];
      if (typeof method !== "function") return method;
      return (...args: unknown[]) => {
        test.count += 1;
        return method(...args);
      };
    },
  });
}
