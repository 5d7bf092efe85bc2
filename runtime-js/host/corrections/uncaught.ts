/** Wraps a callback so that what it throws is an uncaught exception, and not its caller's. */
export function reporting<Args extends unknown[]>(
  callback: (...args: Args) => unknown,
): (...args: Args) => unknown {
  return function (this: unknown, ...args) {
    try {
      return callback.apply(this, args);
    } catch (error) {
      // Ending the script here, under Deno's native code, would have it report `null` instead.
      return queueMicrotask(() => {
        throw error;
      });
    }
  };
}
