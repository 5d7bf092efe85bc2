// Waiting that no mock of the timers affects.

import { core } from "ext:core/mod.js";

const POLL_MS = 5;

export function pause(milliseconds = POLL_MS): Promise<void> {
  return new Promise((resolve) => core.createSystemTimer(resolve, milliseconds, true));
}
