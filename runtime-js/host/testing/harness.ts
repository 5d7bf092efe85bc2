// Implements `clinch:test` by asking `crates/authoring/src/testing/harness.rs`, which owns the
// sessions.

import type * as Api from "clinch:test";
import { ask } from "../mailbox.ts";
import { nodeModule } from "../modules/builtins.ts";
import { looseForms } from "./loose-forms.ts";
import { MockServer } from "./mocks/server.ts";
import { pause } from "./real-time.ts";
import type { ClockOptions } from "./rig/clock.ts";
import type { Run } from "./run.ts";

interface Recorded {
  events: Api.PluginEvent[];
  logs: Api.LogEntry[];
  updates: { tool: string; update: unknown }[];
}

/** A call that a guard has refused, and an error whose stack leads to the test's line. */
interface Refusal {
  name: string;
  input: unknown;
  site: Error;
}

/** How many of a session's refused calls are tried again in other forms. */
const MAX_REFUSALS = 50;
const UNAWAITED_MS = 2000;
const OPTIONS = "plugins files env provider model host fetch programs clock".split(" ");

export async function loadPlugin(
  run: Run,
  options: Api.LoadOptions = {},
): Promise<Api.PluginSession> {
  const { files = {}, fetch, programs, clock, ...rest } = options;
  const unknown = Object.keys(options).find((key) => !OPTIONS.includes(key));
  if (unknown) {
    throw new TypeError(`loadPlugin has no option \`${unknown}\`; it has ${OPTIONS.join(", ")}`);
  }
  const owner = run.current;
  const time = clock === undefined ? null : clockOptions(run, clock);
  const { session, workspace } = await ask<{ session: number; workspace: string }>({ op: "open" });
  for (const [name, text] of Object.entries(files)) writeInside(workspace, name, text);
  const server = new MockServer(`${workspace}.mocks`, { fetch, programs }, (error) =>
    run.interrupt(error),
  );
  const start = { ...rest, op: "start", session, mocks: server.folders, clock: time };
  const started = new Session(run, session, workspace, server, options);
  owner.cleanups.push(() => started.finish());
  started.tools = await ask<Api.ToolDefinition[]>(start).catch(async (error) => {
    await started.close().catch(() => {});
    throw error;
  });
  return started;
}

function clockOptions(run: Run, clock: Api.ClockOptions): ClockOptions {
  const { now = run.timers.now(), timers = true, ...others } = Object(clock);
  const start = new Date(now).getTime();
  if (clock?.constructor !== Object || Object.keys(others).length > 0 || !(start >= 0)) {
    throw new TypeError("`clock` must be { now, timers }, where `now` is a time after 1970");
  }
  return { now: start, timers: Boolean(timers) };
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
  tools: Api.ToolDefinition[] = [];
  readonly #run: Run;
  readonly #id: number;
  readonly #mocks: MockServer;
  readonly #options: Api.LoadOptions;
  readonly #refusals: Refusal[] = [];
  /** How many calls of the plugin have not ended. */
  #calls = 0;

  constructor(
    run: Run,
    id: number,
    workspace: string,
    mocks: MockServer,
    options: Api.LoadOptions,
  ) {
    this.workspace = workspace;
    this.#run = run;
    this.#id = id;
    this.#mocks = mocks;
    this.#options = options;
  }

  callTool<Output>(name: string, input: unknown = {}, { validate = true } = {}): Promise<Output> {
    return this.#ask("callTool", { name, input, validate });
  }

  runCommand(name: string, input = ""): Promise<object> {
    return this.#ask("runCommand", { name, input });
  }

  async passToolCall<Input>(
    name: string,
    input: Input,
    { output, error, validate = true }: Api.PassOptions & { validate?: boolean } = {},
  ): Promise<Api.ToolCallOutcome<Input>> {
    const site = new Error();
    const result = output === undefined ? emptySuccess(name, input) : output;
    const request = { name, input, output: result, error, validate };
    const outcome = await this.#ask<Api.ToolCallOutcome<Input>>("passToolCall", request);
    const isForCline = this.#options.host !== "clinch";
    if (!outcome.allowed && validate && isForCline && this.#refusals.length < MAX_REFUSALS) {
      this.#refusals.push({ name, input: JSON.parse(JSON.stringify(input)), site });
    }
    return outcome;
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

  async tick(milliseconds: number): Promise<void> {
    if (!this.#options.clock) throw new Error("`tick` needs the option `clock` of `loadPlugin`");
    // A call that the test has begun, and has not awaited, is to set its timers first.
    while (this.#calls > 0 && !(await this.#ask("isWaiting"))) await pause();
    await this.#ask("tick", { milliseconds });
  }

  async events(): Promise<Recorded["events"]> {
    return (await this.#ask<Recorded>("heard")).events;
  }

  async waitForEvent(name: string, timeoutMs = 10_000): Promise<Api.PluginEvent> {
    const { now } = this.#run.timers;
    for (const deadline = now() + timeoutMs; ; ) {
      const event = (await this.events()).find((each) => each.name === name);
      if (event) return event;
      if (now() > deadline) throw new Error(`there was no event "${name}" in ${timeoutMs} ms`);
      await pause();
    }
  }

  async logs(): Promise<Recorded["logs"]> {
    return (await this.#ask<Recorded>("heard")).logs;
  }

  async updates(): Promise<Recorded["updates"]> {
    return (await this.#ask<Recorded>("heard")).updates;
  }

  async close(): Promise<void> {
    this.#refusals.length = 0;
    await this.#ask("close").finally(() => this.#mocks.close());
  }

  /** Ends the session with its test, which can no longer be disturbed by more calls. */
  async finish(): Promise<void> {
    // Closing would make a call that the test forgot to await fail, which it may be hoping for.
    const { now } = this.#run.timers;
    for (const end = now() + UNAWAITED_MS; this.#calls > 0 && now() < end; ) await pause();
    try {
      if (this.#refusals.length > 0) await this.#tryOtherForms();
    } finally {
      await this.close();
    }
  }

  async #tryOtherForms(): Promise<void> {
    // This fails with any fault of the plugin's that the test has not been told of.
    await this.#ask("heard");
    let areMocksSpent = false;
    this.#mocks.onError = () => {
      areMocksSpent = true;
    };
    const wayThrough = (name: string, input: unknown) =>
      this.passToolCall(name, input, { validate: false }).then(
        ({ allowed }) => (allowed ? "the guard lets that through" : undefined),
        (error: Error) => `that fails: ${error.message}`,
      );
    for (const { name, input, site } of this.#refusals) {
      // The guard may have changed its mind since.
      if (await wayThrough(name, input)) continue;
      for (const form of looseForms(name, input)) {
        const way = await wayThrough(name, form);
        if (!way || areMocksSpent) continue;
        site.message = `Cline also takes this call of ${name} as ${JSON.stringify(form)}, and ${way}`;
        throw site;
      }
    }
  }

  async #ask<Value>(op: string, fields: object = {}): Promise<Value> {
    const calls = ["heard", "isWaiting", "tick"].includes(op) ? 0 : 1;
    this.#calls += calls;
    try {
      return await ask({ op, session: this.#id, ...fields });
    } finally {
      this.#calls -= calls;
    }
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
