// The harness that `clinch plugin test` gives to test files. `clinch plugin test --types` prints
// this file.

declare module "clinch:test" {
  /**
   * Starts a session with the plugin in a process of its own, confined to a new, empty workspace.
   * The session ends with the test, suite or file that started it.
   */
  export function loadPlugin(options?: LoadOptions): Promise<PluginSession>;

  export interface LoadOptions {
    /** Entry files, relative to the test file. By default, the package's own. */
    plugins?: string[];
    /** Files to put in the workspace first, by relative path. */
    files?: Record<string, string>;
    /** Added to the plugin's `process.env`. */
    env?: Record<string, string>;
    /** What a manifest's `providerIds` and `modelIds` are matched against. */
    provider?: string;
    model?: string;
    /**
     * Whose rules the plugin runs by. By default they are Cline's, and what would fail there fails
     * the test. Choose "clinch" for a plugin that only clinch is to run.
     */
    host?: "cline" | "clinch";
    /**
     * Answers the plugin's `fetch`. It runs in the test's process, and fails the test if it throws.
     * `Response.error()` stands for a network failure.
     */
    fetch?: (request: Request) => Response | Promise<Response>;
    /** Stands in for programs that the plugin, or a shell of its, finds on `PATH`. */
    programs?: Record<string, string | ProgramResult | ProgramMock>;
    /** Stops the plugin's time, which then passes only with `tick`. */
    clock?: ClockOptions;
  }

  /** A string is short for `{ stdout }`. */
  export type ProgramMock = (
    call: ProgramCall,
  ) => string | ProgramResult | undefined | Promise<string | ProgramResult | undefined>;

  export interface ProgramCall {
    args: string[];
    cwd: string;
    /** Reads the program's standard input, until the plugin closes that. */
    stdin(): Promise<string>;
  }

  export interface ProgramResult {
    stdout?: string | Uint8Array;
    stderr?: string | Uint8Array;
    /** The exit status, which is 0 by default. */
    status?: number;
  }

  export interface ClockOptions {
    /** The time to start at. By default, the present. */
    now?: Date | number | string;
    /** With `false`, only `Date` is mocked, and timers run in real time. */
    timers?: boolean;
  }

  /** Where a hook, a rule or a builder throws, the call fails, although a session would go on. */
  export interface PluginSession {
    /** The workspace's absolute path. */
    readonly workspace: string;
    /** The tools, as a model is told of them. */
    readonly tools: ToolDefinition[];

    /**
     * Calls a tool through the hooks. Rejects with a `CallError`. With `validate: false` the input
     * need not fit the schema, as a model's need not in Cline.
     */
    callTool<Output = unknown>(
      name: string,
      input?: unknown,
      options?: { validate?: boolean },
    ): Promise<Output>;
    runCommand(name: string, input?: string): Promise<{ reply?: string; submitPrompt?: string }>;
    /**
     * Passes a call of one of Cline's own tools through the hooks. The tool is not really run. If the
     * call is refused, the session ends by trying the other forms of its input that Cline takes.
     */
    passToolCall<Name extends keyof BuiltInTools>(
      name: Name,
      input: BuiltInTools[Name],
      options?: PassOptions,
    ): Promise<ToolCallOutcome<BuiltInTools[Name]>>;
    /** With one of the looser forms of input that Cline also takes from a model. */
    passToolCall(
      name: keyof BuiltInTools,
      input: unknown,
      options: PassOptions & { validate: false },
    ): Promise<ToolCallOutcome<unknown>>;
    /** Runs one hook, and gives its result. A `snapshot` is supplied if the payload has none. */
    runHook(name: HookName, payload?: object): Promise<Record<string, unknown>>;
    /** Passes messages through the message builders. */
    buildMessages(messages: Message[]): Promise<Message[]>;
    /** The text of each rule. */
    rules(): Promise<string[]>;
    /**
     * Runs the agent loop of `clinch run`, with a script or a recording in place of a model. Only
     * the plugins' tools really run. Rejects if the script runs out or the run leaves the recording.
     */
    run(prompt: string, options: RunOptions): Promise<RunResult>;
    /** Lets time pass on the mocked `clock`, and fires the timers that come due. */
    tick(milliseconds: number): Promise<void>;

    /** All that the plugin has passed to `emitEvent`, its telemetry and its automation. */
    events(): Promise<PluginEvent[]>;
    /** The first event of that name, once there is one. */
    waitForEvent(name: string, timeoutMs?: number): Promise<PluginEvent>;
    /** All that it has passed to `ctx.logger`. */
    logs(): Promise<LogEntry[]>;
    /** All that its tools have passed to `emitUpdate`. */
    updates(): Promise<{ tool: string; update: unknown }[]>;

    /** Runs the plugin's cleanups and ends the session. Events and logs can still be read. */
    close(): Promise<void>;
  }

  export interface CallError extends Error {
    kind:
      | "threw"
      | "refused"
      | "needsApproval"
      | "invalidInput"
      | "notFound"
      | "timedOut"
      | "crashed"
      | "failsInCline"
      | "other";
  }

  export interface ToolDefinition {
    name: string;
    description: string;
    inputSchema: Record<string, unknown>;
  }

  /** The input of each of Cline's own tools. */
  export interface BuiltInTools {
    read_files: { files: { path: string; start_line?: number | null; end_line?: number | null }[] };
    search_codebase: { queries: string[] };
    run_commands: { commands: string[] };
    fetch_web_content: { requests: { url: string; prompt: string }[] };
    editor: { path: string; new_text: string; old_text?: string; insert_line?: number | null };
    apply_patch: { input: string };
    ask_question: { question: string; options: string[] };
    skills: { skill: string; args?: string | null };
    submit_and_exit: { summary: string; verified: boolean };
  }

  export interface PassOptions {
    /** What the tool is to have returned. By default, an empty success in the tool's own shape. */
    output?: unknown;
    /** Makes the tool fail with this message instead. */
    error?: string;
  }

  export interface ToolCallOutcome<Input> {
    /** Whether the hooks let the tool run. */
    allowed: boolean;
    /** A hook wants the user to approve it, so it has not run. */
    needsApproval: boolean;
    /** Why it was refused, or failed. */
    reason?: string;
    /** The input as the hooks left it. */
    input: Input;
    output?: unknown;
    /** What hooks added with `appendContext`. */
    context: string[];
  }

  export interface RunOptions {
    /** What the model answers to each request in turn. */
    replies?: (string | ScriptedReply)[];
    /** A file from `clinch run --record`: a URL, or a path from the package's folder. */
    recording?: string | URL;
    /** The limit on turns, which is 100 by default. */
    maxIterations?: number;
  }

  export interface ScriptedReply {
    text?: string;
    /** `output` or `error` is what one of Cline's own tools is to have given. */
    toolCalls?: { name: string; input?: unknown; output?: unknown; error?: string }[];
  }

  export interface RunResult {
    status: "completed" | "aborted" | "failed";
    /** The model's last words. */
    text: string;
    /** Why it was aborted, or failed. */
    reason?: string;
    /** The history, in the form that hooks see. */
    messages: { role: "user" | "assistant" | "tool"; content: Record<string, unknown>[] }[];
    /** What the model was asked, after the hooks and the message builders. */
    requests: { systemPrompt: string; messages: Message[]; tools: ToolDefinition[] }[];
    /** The run's events, as `clinch run --json` prints them. */
    events: { type: string; [field: string]: unknown }[];
  }

  export type HookName =
    | "beforeRun"
    | "beforeModel"
    | "afterModel"
    | "beforeTool"
    | "afterTool"
    | "afterRun"
    | "onEvent";

  export interface Message {
    role: "user" | "assistant";
    content: string | { type: string; [field: string]: unknown }[];
  }

  export interface PluginEvent {
    name: string;
    payload: unknown;
  }

  export interface LogEntry {
    level: "debug" | "log" | "error";
    message: string;
    metadata?: Record<string, unknown>;
  }
}
