// What `plugin test` sets up around a plugin, in the plugin's own process.

import { type AgentPlugin, describeIssues, isRecord } from "../../../cline/index.ts";
import { nodeModule } from "../../modules/builtins.ts";
import { Coverage, type CoverageScope } from "../coverage.ts";
import type { MockFolders } from "../mocks/server.ts";
import { pause } from "../real-time.ts";
import { AsInCline } from "./as-in-cline.ts";
import { Clock, type ClockOptions } from "./clock.ts";
import { MockedFetch } from "./fetch.ts";
import { report } from "./report.ts";

/** `crates/authoring/src/testing/harness.rs` makes this. */
export interface RigOptions {
  isCline: boolean;
  isTimed: boolean;
  mocks: MockFolders;
  clock: ClockOptions | null;
  coverage: CoverageScope | null;
}

/** It does nothing until it is fitted. `checkInput`, `isWaiting` and `tick` are calls in the protocol. */
export class Rig {
  readonly #hasOtherCalls: () => boolean;
  #cline?: AsInCline;
  #fetch?: MockedFetch;
  #clock?: Clock;
  #coverage?: Coverage;

  constructor(hasOtherCalls: () => boolean) {
    this.#hasOtherCalls = hasOtherCalls;
  }

  /** Call this before the plugin is imported. */
  fit({ isCline, isTimed, mocks, clock, coverage }: RigOptions): void {
    if (isCline) this.#cline = new AsInCline(isTimed);
    if (mocks.programs) process.env.PATH = `${mocks.programs}:${process.env.PATH}`;
    if (mocks.fetch) this.#fetch = new MockedFetch(mocks.fetch);
    if (clock) this.#clock = new Clock(clock);
    if (coverage) this.#coverage = new Coverage(coverage);
  }

  importing<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.#cline?.loading("its import", work) ?? work();
  }

  wrap(plugin: AgentPlugin): AgentPlugin {
    return this.#cline?.wrap(plugin) ?? plugin;
  }

  async finish(): Promise<void> {
    if (this.#coverage) report({ type: "coverage", files: await this.#coverage.take() });
  }

  /** Gives what the tool's zod schema finds wrong with a test's input, if anything. */
  async checkInput({ name, input }: { name: string; input: unknown }): Promise<string | null> {
    const parsed = await this.#cline?.schemas.get(name)?.parse?.(input);
    if (!parsed) return null;
    if ("issues" in parsed) return describeIssues(parsed.issues);
    const { isDeepStrictEqual } = nodeModule<typeof import("node:util")>("node:util");
    const changed = Object.entries(isRecord(parsed.value) ? parsed.value : {})
      .filter(([key, value]) => !isDeepStrictEqual(value, Object(input)[key]))
      .map(([key]) => `\`${key}\``);
    // The tool may cope, so this is only output, which a test that fails shows.
    if (changed.length > 0) {
      const rule = "Cline applies none of a schema's defaults and transforms";
      console.error(`${rule}, so ${name} gets ${changed.join(", ")} as the test gave it`);
    }
    return null;
  }

  /** Whether a call has got as far as it can without more time. */
  async isWaiting(): Promise<boolean> {
    await this.#settle();
    return this.#hasOtherCalls() && Boolean(this.#clock?.hasTimers || this.#fetch?.isHeldBack);
  }

  async tick({ milliseconds }: { milliseconds: number }): Promise<void> {
    await this.#clock?.tick(milliseconds, () => this.#settle());
  }

  async #settle(): Promise<void> {
    const { setImmediate } = nodeModule<typeof import("node:timers")>("node:timers");
    for (;;) {
      await new Promise((resolve) => setImmediate(resolve));
      if (!this.#fetch?.isBusy) return;
      await pause();
    }
  }
}
