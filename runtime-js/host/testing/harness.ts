// Implements `clinch:test` by asking `crates/authoring/src/testing/harness.rs`, which owns the
// sessions.

import type * as Api from "clinch:test";
import { ask } from "../mailbox.ts";
import { nodeModule } from "../modules/builtins.ts";
import type { Run } from "./run.ts";

interface Recorded {
  events: Api.PluginEvent[];
  logs: Api.LogEntry[];
  updates: { tool: string; update: unknown }[];
}

const POLL_MS = 10;

export async function loadPlugin(
  run: Run,
  options: Api.LoadOptions = {},
): Promise<Api.PluginSession> {
  const { files = {}, ...rest } = options;
  const owner = run.current;
  const { session, workspace } = await ask<{ session: number; workspace: string }>({ op: "open" });
  for (const [name, text] of Object.entries(files)) writeInside(workspace, name, text);
  const tools = await ask<Api.ToolDefinition[]>({ ...rest, op: "start", session });
  const started = new Session(run, session, workspace, tools);
  owner.cleanups.push(() => started.close());
  return started;
}

function writeInside(folder: string, name: string, text: string): void {
  const fs = nodeModule<typeof import("node:fs")>("node:fs");
  const { dirname, resolve } = nodeModule<typeof import("node:path")>("node:path");
  const file = resolve(folder, name);
  if (!file.startsWith(`${folder}/`)) throw new Error(`the file "${name}" is not in the workspace`);
  fs.mkdirSync(dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
}

class Session implements Api.PluginSession {
  readonly workspace: string;
  readonly tools: Api.ToolDefinition[];
  readonly #run: Run;
  readonly #id: number;

  constructor(run: Run, id: number, workspace: string, tools: Api.ToolDefinition[]) {
    this.workspace = workspace;
    this.tools = tools;
    this.#run = run;
    this.#id = id;
  }

  callTool<Output>(name: string, input: unknown = {}): Promise<Output> {
    return this.#ask("callTool", { name, input });
  }

  runCommand(name: string, input = ""): Promise<object> {
    return this.#ask("runCommand", { name, input });
  }

  passToolCall<Input>(
    name: string,
    input: Input,
    { output, error, validate = true }: Api.PassOptions & { validate?: boolean } = {},
  ): Promise<Api.ToolCallOutcome<Input>> {
    const result = output === undefined ? emptySuccess(name, input) : output;
    return this.#ask("passToolCall", { name, input, output: result, error, validate });
  }

  runHook(name: string, payload: object = {}): Promise<Record<string, unknown>> {
    return this.#ask("runHook", { name, payload });
  }

  buildMessages(messages: Api.Message[]): Promise<Api.Message[]> {
    return this.#ask("buildMessages", { messages });
  }

  rules(): Promise<string[]> {
    return this.#ask("rules");
  }

  run(prompt: string, { recording, ...options }: Api.RunOptions = {}): Promise<Api.RunResult> {
    if (recording === undefined) return this.#ask("run", { ...options, prompt });
    // The file is read in this process, so that the test's confinement applies to it.
    const text = nodeModule<typeof import("node:fs")>("node:fs").readFileSync(recording, "utf8");
    return this.#ask("run", { ...options, prompt, recording: { name: String(recording), text } });
  }

  async events(): Promise<Recorded["events"]> {
    return (await this.#ask<Recorded>("heard")).events;
  }

  async waitForEvent(name: string, timeoutMs = 10_000): Promise<Api.PluginEvent> {
    const { now, setTimeout } = this.#run.timers;
    for (const deadline = now() + timeoutMs; ; ) {
      const event = (await this.events()).find((each) => each.name === name);
      if (event) return event;
      if (now() > deadline) throw new Error(`there was no event "${name}" in ${timeoutMs} ms`);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  async logs(): Promise<Recorded["logs"]> {
    return (await this.#ask<Recorded>("heard")).logs;
  }

  async updates(): Promise<Recorded["updates"]> {
    return (await this.#ask<Recorded>("heard")).updates;
  }

  async close(): Promise<void> {
    await this.#ask("close");
  }

  #ask<Value>(op: string, fields: object = {}): Promise<Value> {
    return ask({ op, session: this.#id, ...fields });
  }
}

/** Makes a result in the tool's own shape. A tool that takes a batch has one for each item. */
function emptySuccess(name: string, input: unknown): unknown {
  if (["ask_question", "skills", "submit_and_exit"].includes(name)) return "";
  const result = (query: unknown) => ({ query, result: "", success: true });
  const { path, insert_line, ...rest } = Object(input);
  if (name === "apply_patch") return result(name);
  if (name === "editor") return result(`${insert_line ? "insert" : "edit"}:${path}`);
  const batch: unknown[] = Object.values(rest).find(Array.isArray) ?? [];
  return batch.map((item) => result(Object(item).path ?? Object(item).url ?? item));
}
