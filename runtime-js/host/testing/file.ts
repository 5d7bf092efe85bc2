// One test file's life in `plugin test`. Each public method is a call in the protocol.

import { failureOf } from "../failure.ts";
import { importEntry } from "../import.ts";
import { tell } from "../mailbox.ts";
import { testModules } from "../modules/builtins.ts";
import { Coverage, type CoverageScope } from "./coverage.ts";
import { loadPlugin } from "./harness.ts";
import { createNodeTest } from "./node-test.ts";
import { Run, type RunOptions } from "./run.ts";

interface StartParams extends RunOptions {
  entry: string;
  filters: string[];
  coverage: CoverageScope | null;
}

export class TestFile {
  startTests({ filters, coverage, ...options }: StartParams): void {
    const run = new Run(filters, options);
    testModules.set("node:test", createNodeTest(run));
    testModules.set("clinch:test", { loadPlugin: loadPlugin.bind(undefined, run) });
    process.on("uncaughtException", (error) => run.interrupt(error));
    process.on("unhandledRejection", (error) => run.interrupt(error));
    void runFile(run, options.entry, coverage && new Coverage(coverage));
  }
}

async function runFile(run: Run, entry: string, coverage: Coverage | null): Promise<void> {
  await run.root.runFile(() => importEntry(entry));
  try {
    for (const [file, text] of run.snapshots.files(run.isComplete)) {
      await tell({ type: "snapshot", file, text });
    }
    if (coverage) await tell({ type: "coverage", files: await coverage.take() });
  } catch (error) {
    await tell({ type: "finished", path: [], milliseconds: 0, failures: [failureOf(error)] });
  }
  await tell({ type: "done" });
}
