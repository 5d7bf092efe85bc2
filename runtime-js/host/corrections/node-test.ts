// `node:test` in a script that is run by itself, and not by `plugin test`.

import { mailbox } from "../mailbox.ts";
import { testModules } from "../modules/builtins.ts";
import { createNodeTest } from "../testing/node-test.ts";
import { Run, type Test } from "../testing/run.ts";

interface Report {
  type: "started" | "finished";
  path: string[];
  skipped?: string;
  failures: { message: string; stack?: string }[];
}

/** It starts when it is first used, since a module may want only the mocks. */
class ScriptRun extends Run {
  #isStarted = false;
  #hasFailed = false;

  override get current(): Test {
    if (!this.#isStarted) this.#start();
    return super.current;
  }

  #start(): void {
    this.#isStarted = true;
    const interrupt = (error: unknown) => {
      if (this.running.length > 0) return this.interrupt(error);
      this.#hasFailed = true;
      console.error(error);
    };
    process.on("uncaughtException", interrupt).on("unhandledRejection", interrupt);
    process.on("exit", () => {
      if (this.#hasFailed || this.unfinished > 0) process.exitCode = 1;
    });
    void this.#printReports();
    const { setTimeout } = this.timers;
    void this.root.runFile(() => new Promise((resolve) => setTimeout(resolve)));
  }

  async #printReports(): Promise<void> {
    for (;;) {
      const { type, path, skipped, failures } = (await mailbox.nextMessage()) as Report;
      if (type !== "finished") continue;
      this.#hasFailed ||= failures.length > 0;
      const outcome = failures.length > 0 ? "failed" : skipped === undefined ? "passed" : "skipped";
      console.log(`${outcome}: ${path.join(" > ") || "the file"}`);
      for (const { message, stack } of failures) console.log(stack || message);
    }
  }
}

/** The exports of `node:test` that declare tests and hooks. `mock` is Deno's. */
export function declarers(mock: object): object {
  const ours = testModules.get("node:test") ?? createNodeTest(new ScriptRun([]));
  // Our own `mock` leads back to this module.
  const names = Object.keys(ours).filter((name) => name !== "mock");
  const exports = Object.fromEntries(names.map((name) => [name, Reflect.get(ours, name)]));
  return { ...exports, default: Object.assign(exports.test.bind(undefined), exports, { mock }) };
}
