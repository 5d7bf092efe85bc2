// Has V8 count how often each piece of code runs. `crates/worker/src/inspector/coverage.rs` turns
// the counts into places in the source.

import { op_clinch_cover } from "ext:core/ops";
import type { Profiler, Session } from "node:inspector";
import { nodeModule } from "../modules/builtins.ts";

/** `Scope` in `crates/base/src/protocol/coverage.rs`. */
export interface CoverageScope {
  files: string[];
  root: string | null;
}

export class Coverage {
  readonly #scope: CoverageScope;
  readonly #session: Session;

  /** Only code that is compiled from now on is counted. */
  constructor(scope: CoverageScope) {
    this.#scope = scope;
    this.#session = new (nodeModule<typeof import("node:inspector")>("node:inspector").Session)();
    this.#session.connect();
    this.#session.post("Profiler.enable");
    this.#session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  }

  /** Gives a `FileCoverage` for each source. A file that never ran has counts of zero. */
  async take(): Promise<object[]> {
    const scripts = await new Promise<Profiler.ScriptCoverage[]>((resolve, reject) =>
      this.#session.post("Profiler.takePreciseCoverage", (error, answer) =>
        error ? reject(error) : resolve(answer.result),
      ),
    );
    const { fileURLToPath } = nodeModule<typeof import("node:url")>("node:url");
    const unseen = new Set(this.#scope.files);
    const covered = scripts.flatMap(({ url, functions }) => {
      const path = url.startsWith("file:///") && fileURLToPath(url);
      if (!path || !this.#includes(path)) return [];
      unseen.delete(path);
      const ranges = functions.flatMap((each) => each.ranges);
      return op_clinch_cover(path, ranges);
    });
    return [...covered, ...[...unseen].flatMap((path) => op_clinch_cover(path, []))];
  }

  #includes(path: string): boolean {
    const { files, root } = this.#scope;
    if (files.includes(path)) return true;
    if (root === null || !path.startsWith(`${root}/`)) return false;
    return !path.slice(root.length).includes("/node_modules/");
  }
}
