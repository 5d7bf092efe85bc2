// Calls the built-in tools, which are in Rust. See `crates/worker/src/tools.rs`.

import { core } from "ext:core/mod.js";
import { op_clinch_tool_next, op_clinch_tool_start } from "ext:core/ops";
import type { ToolContext } from "../types.ts";

/** What a tool gives for each item of its input. */
export interface Outcome {
  query: string;
  result: unknown;
  error?: string;
  success: boolean;
  /** The status of a command that ran to its end and failed. */
  exitCode?: number;
}

export interface ShellOptions {
  shell?: string;
  env?: Record<string, string>;
  timeoutMs?: number;
}

const running = new Set<number>();

/** A command has a session of its own, so it would outlive the process, and its time limit too. */
function cancelAll(): void {
  for (const resource of running) core.tryClose(resource);
}

/** Runs a built-in tool on an input that holds a single item. */
export async function runNative(
  name: string,
  input: unknown,
  { cwd = process.cwd(), signal, emitUpdate }: ToolContext,
  { shell, env, timeoutMs }: ShellOptions = {},
): Promise<Outcome> {
  signal?.throwIfAborted();
  const call = { name, input, cwd, shell, env, timeoutMs: timeoutMs && Math.ceil(timeoutMs) };
  const resource = op_clinch_tool_start(JSON.stringify(call));
  const cancel = () => core.tryClose(resource);
  if (running.add(resource).size === 1) process.on("exit", cancelAll);
  signal?.addEventListener("abort", cancel);
  try {
    for (;;) {
      const progress = await op_clinch_tool_next(resource);
      if (!progress) throw signal?.reason ?? new Error("the call was cancelled");
      if ("result" in progress) return [progress.result].flat()[0] as Outcome;
      emitUpdate?.(progress.update);
    }
  } finally {
    cancel();
    signal?.removeEventListener("abort", cancel);
    running.delete(resource);
    if (running.size === 0) process.off("exit", cancelAll);
  }
}
