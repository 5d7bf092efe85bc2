// What the patches in `crates/worker/src/corrections/patches.rs` call. The reasons are given there.

export { op_clinch_is_absent as isAbsent } from "ext:core/ops";
export { noteModule, noteObstacle } from "../witness.ts";
export { declarers } from "./node-test.ts";
export { startInPlace } from "./ports.ts";
export { refuseByStatus } from "./sockets.ts";
export { noteSpawn } from "./spawn.ts";
export { attachable, locateDatabase } from "./sqlite.ts";
export {
  completeParentPort,
  discardOutput,
  emitThreadError,
  emitThreadMessage,
  forwardErrors,
  logThroughStreams,
} from "./threads.ts";
export { reporting } from "./uncaught.ts";
