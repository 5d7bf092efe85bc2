import { op_clinch_leave_checks_to_kernel, op_clinch_without_links } from "ext:core/ops";
import { nodeModule } from "../modules/builtins.ts";

/** Wraps a function that opens a database, so that the database can attach others. */
export function attachable<Args extends unknown[]>(
  open: (...args: Args) => unknown,
): (...args: Args) => unknown {
  return function (this: unknown, ...args) {
    op_clinch_leave_checks_to_kernel(true);
    try {
      return open.apply(this, args);
    } finally {
      op_clinch_leave_checks_to_kernel(false);
    }
  };
}

/** Gives a path with no link in it. SQLite's own URIs, which hold options, are left alone. */
export function locateDatabase(location: string): string {
  const isUri = location.startsWith("file:") && !/^file:\/\/\/[^?]*$/.test(location);
  if (isUri || location === "" || location === ":memory:") return location;
  const path = location.startsWith("file:")
    ? nodeModule<typeof import("node:url")>("node:url").fileURLToPath(location)
    : location;
  return op_clinch_without_links(path) ?? path;
}
