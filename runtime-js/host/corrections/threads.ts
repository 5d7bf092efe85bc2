import type { MessagePort, Worker } from "node:worker_threads";
import { nodeModule } from "../modules/builtins.ts";
import { reporting } from "./uncaught.ts";

const THROWN = "clinch:thrown";

const CLASSES = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/** Cloning an error keeps its message, stack and cause, but not its class or other fields. */
interface Thrown {
  type: typeof THROWN;
  value: unknown;
  className?: string;
  fields: [string, unknown][];
}

/** Deno's account of the error that ended a thread. */
interface Ending {
  message: string;
  name?: string | null;
  errorMessage?: string | null;
}

const lastThrown = new WeakMap<Worker, Thrown>();

/** Runs in a thread. It cannot tell which error will end it, so it sends its parent each one. */
export function forwardErrors(parentPort: MessagePort): void {
  const { postMessage } = parentPort;
  const forward = (value: unknown) => {
    try {
      const entries = value instanceof Error ? Object.entries({ ...value, name: value.name }) : [];
      const fields = entries.filter(([, field]) => isCloneable(field));
      const className = CLASSES.find((each) => value instanceof each)?.name;
      postMessage({ type: THROWN, value, className, fields } satisfies Thrown);
    } catch {
      // The parent makes do with Deno's account.
    }
  };
  const target = globalThis as unknown as EventTarget;
  target.addEventListener("error", (event) => forward(Reflect.get(event, "error")));
  target.addEventListener("unhandledrejection", (event) => forward(Reflect.get(event, "reason")));
}

function isCloneable(value: unknown): boolean {
  try {
    structuredClone(value);
    return true;
  } catch {
    return false;
  }
}

export const emitThreadMessage = reporting((worker: Worker, message: unknown) => {
  if ((message as Thrown | null)?.type === THROWN) lastThrown.set(worker, message as Thrown);
  else worker.emit("message", message);
});

export const emitThreadError = reporting((worker: Worker, ending: Ending) => {
  worker.emit("error", errorOf(ending, lastThrown.get(worker)));
});

function errorOf({ name, message, errorMessage }: Ending, thrown?: Thrown): unknown {
  if (name === "ERR_WORKER_OUT_OF_MEMORY") return Object.assign(new Error(message), { code: name });
  if (thrown) {
    const { value, className, fields } = thrown;
    if (!(value instanceof Error)) return value;
    if (value.message === (errorMessage ?? "")) {
      Object.setPrototypeOf(value, classNamed(className).prototype);
      const differing = fields.filter(([key, field]) => Reflect.get(value, key) !== field);
      return Object.assign(value, Object.fromEntries(differing));
    }
  }
  // A stack would only show this function.
  return Object.assign(new (classNamed(name))(errorMessage ?? message), { stack: undefined });
}

function classNamed(name: unknown): ErrorConstructor {
  return CLASSES.find((each) => each.name === name) ?? Error;
}

/** `listeners` is Deno's record of the port's listeners, by event. */
export function completeParentPort(
  port: MessagePort,
  listeners: Record<string, Map<() => void, unknown>>,
): void {
  port.removeAllListeners = (only?: string) => {
    for (const name of only ? [only] : Object.keys(listeners)) {
      for (const listener of [...(listeners[name]?.keys() ?? [])]) port.off(name, listener);
    }
    return port;
  };
  port.close = () => {
    const closeListeners = [...(listeners.close?.keys() ?? [])];
    port.removeAllListeners();
    port.unref();
    Object.assign(port, { onmessage: null, postMessage() {} });
    for (const listener of closeListeners) process.nextTick(listener);
  };
}

/** Deno's `console` bypasses `process.stdout` and `process.stderr`. */
export function logThroughStreams(): void {
  const { Console } = nodeModule<typeof import("node:console")>("node:console");
  const methods = Object.entries(new Console(process.stdout, process.stderr));
  Object.assign(console, Object.fromEntries(methods));
}

/** Stands in for a stream's `write`. */
export function discardOutput(...args: unknown[]): boolean {
  const callback = args.find((arg) => typeof arg === "function");
  if (callback) process.nextTick(callback);
  return true;
}
