// Watches a load for what only JavaScript can see of it: the clock, chance, and work that is left to
// do. `crates/base/src/footprint.rs` has the rest. Each public method is a call in the protocol.

import { core, internals } from "ext:core/mod.js";
import { op_clinch_begin_footprint, op_clinch_end_footprint } from "ext:core/ops";

const CLOCK = "reads the clock";
const CHANCE = "uses random numbers";

let obstacle: string | undefined;

/** Notes why the plugin must be started in every session. The text completes "the plugin ...". */
export function noteObstacle(text: string): void {
  obstacle ??= text;
}

/** Node's modules that have a clock or chance in them. Loading one only to watch it would be slow. */
const modules: { crypto?: object; process?: NodeJS.Process } = {};
let watchModules: (() => void) | undefined;

/** A patch calls this when such a module has been evaluated. */
export function noteModule(loaded: typeof modules): void {
  Object.assign(modules, loaded);
  watchModules?.();
}

export class Witness {
  readonly #restorers: (() => void)[] = [];
  #resources = 0;

  witness({ watch }: { watch: "files" | "everything" }): void {
    if (watch === "everything") this.#watchEverything();
    op_clinch_begin_footprint();
  }

  #watchEverything(): void {
    const { Temporal } = globalThis as { Temporal?: { Now: object } };
    watchDates();
    this.#watch(CLOCK, Date, /^now$/);
    this.#watch(CLOCK, Temporal?.Now ?? {}, /./);
    this.#watch(CLOCK, Intl.DateTimeFormat.prototype, /^format(ToParts)?$/);
    this.#watch(CLOCK, Object.getPrototypeOf(performance), /^(now|timeOrigin)$/);
    this.#watch(CHANCE, Math, /^random$/);
    this.#watch(CHANCE, Object.getPrototypeOf(crypto), /random/i);
    watchModules = () => {
      this.#watch(CLOCK, modules.process?.hrtime ?? {}, /^bigint$/);
      this.#watch(CLOCK, modules.process ?? {}, /^(hrtime|uptime)$/);
      this.#watch(CHANCE, modules.crypto ?? {}, /^(random|generate)/);
    };
    watchModules();
    this.#resources = openResources();
    core.setLeakTracingEnabled(true);
  }

  /** It must not wait, or the read of the next request would count as work that is left. */
  testify(): object {
    const footprint = op_clinch_end_footprint();
    const hasWork =
      core.getAllLeakTraces().size > 0 ||
      core.getActiveImmediateCount() > 0 ||
      core.eventLoopHasMoreWork() ||
      openResources() > this.#resources;
    core.setLeakTracingEnabled(false);
    if (hasWork) noteObstacle("sets a timer, or leaves work running");
    if (internals.dispatchProcessExitEvent && process.listenerCount("exit") > 0) {
      noteObstacle("has a cleanup");
    }
    watchModules = undefined;
    for (const restore of this.#restorers.splice(0).reverse()) restore();
    return { ...footprint, obstacle: footprint.obstacle ?? obstacle };
  }

  /** Notes each use of those of the object's methods and getters that have such a name. */
  #watch(text: string, object: object, names: RegExp): void {
    for (const name of Object.getOwnPropertyNames(object).filter((each) => names.test(each))) {
      const before = Object.getOwnPropertyDescriptor(object, name) as PropertyDescriptor;
      const part = before.get ? "get" : "value";
      if (typeof before[part] !== "function" || !before.configurable) continue;
      const watched = new Proxy(before[part], {
        apply(target, self, args) {
          noteObstacle(text);
          return Reflect.apply(target, self, args);
        },
      });
      Object.defineProperty(object, name, { ...before, [part]: watched });
      this.#restorers.push(() => {
        const isUntouched = Object.getOwnPropertyDescriptor(object, name)?.[part] === watched;
        if (isUntouched) Reflect.defineProperty(object, name, before);
      });
    }
  }
}

/** This is never undone, since libraries keep the class and compare it with the global later. */
function watchDates(): void {
  const watched = new Proxy(Date, {
    apply(target) {
      noteObstacle(CLOCK);
      return target();
    },
    construct(target, args, subclass) {
      if (args.length === 0) noteObstacle(CLOCK);
      return Reflect.construct(target, args, subclass);
    },
  });
  Date.prototype.constructor = watched;
  globalThis.Date = watched;
}

function openResources(): number {
  return Object.keys(core.resources()).length;
}
