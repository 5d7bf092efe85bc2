import type { BasicLogger } from "../types.ts";

export const noopBasicLogger: BasicLogger = {
  debug() {},
  log() {},
  error() {},
};
