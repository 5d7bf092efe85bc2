// One test file's life in `plugin test`. Each public method is a call in the protocol.

import { importEntry } from "../import.ts";
import { tell } from "../mailbox.ts";
import { testModules } from "../modules/builtins.ts";
import { loadPlugin } from "./harness.ts";
import { createNodeTest } from "./node-test.ts";
import { Run } from "./run.ts";

export class TestFile {
  startTests({ entry, filters }: { entry: string; filters: string[] }): void {
    const run = new Run(filters);
    testModules.set("node:test", createNodeTest(run));
    testModules.set("clinch:test", { loadPlugin: loadPlugin.bind(undefined, run) });
    process.on("uncaughtException", (error) => run.interrupt(error));
    process.on("unhandledRejection", (error) => run.interrupt(error));
    void run.root.runFile(() => importEntry(entry)).then(() => tell({ type: "done" }));
  }
}
