// A plugin's mocked time, which passes only when the test says so.

import { internals } from "ext:core/mod.js";
import { nodeModule } from "../../modules/builtins.ts";

export interface ClockOptions {
  now: number;
  timers: boolean;
}

/** What is behind Deno's `mock.timers`. */
interface MockTimers {
  _timers: Map<number, { fireAt: number }>;
  _now: number;
  enable(options: { apis: string[]; now: number }): void;
  tick(milliseconds: number): void;
}

/** A timer that sets another with no delay would otherwise never let time pass. */
const MAX_STEPS = 100_000;

export class Clock {
  readonly #mock: MockTimers;

  constructor({ now, timers }: ClockOptions) {
    nodeModule("node:test");
    this.#mock = internals.mockTimers as MockTimers;
    const apis = timers ? ["setTimeout", "setInterval", "AbortSignal.timeout"] : [];
    this.#mock.enable({ apis: ["Date", ...apis], now });
  }

  get hasTimers(): boolean {
    return this.#mock._timers.size > 0;
  }

  /** Stops at each timer until `settle` ends, so that the timers which it leads to fire too. */
  async tick(milliseconds: number, settle: () => Promise<void>): Promise<void> {
    const mock = this.#mock;
    const end = mock._now + milliseconds;
    for (let steps = 0; steps < MAX_STEPS; steps++) {
      await settle();
      const due = [...mock._timers.values()].reduce((at, it) => Math.min(at, it.fireAt), Infinity);
      mock.tick(Math.max(Math.min(due, end) - mock._now, 0));
      if (due > end) return;
    }
    throw new Error(`one tick can fire ${MAX_STEPS} timers, and the plugin has more`);
  }
}
