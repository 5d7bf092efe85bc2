// Everything that `runtime-js` takes from Rust and from Deno's runtime. See `crates/worker/src/ops.rs`.

declare module "ext:core/ops" {
  /** Where an import leads. */
  export interface Resolved {
    url: string;
    /** This is null for built-in modules and `data:` URLs. */
    path: string | null;
    /** Whether Node would take the file for an ES module without reading it. */
    esm: boolean;
  }

  /** The output of `crates/worker/src/compile`. */
  export interface CompiledModule {
    url: string;
    /** Whether the module has `import` or `export` statements. */
    esm: boolean;
    /** Whether the module has a top-level `await`, which makes its body an async generator. */
    awaits: boolean;
    /** Whether the module may use `require` or `module`. */
    usesCommonJs: boolean;
    instantiate(
      exports: unknown,
      require: unknown,
      module: unknown,
      filename: string,
      dirname: string,
      context: unknown,
    ): () => Generator<unknown> | AsyncGenerator<unknown>;
  }

  /** Ends the process at once, as an error that nothing has caught does. */
  export function op_dispatch_exception(error: unknown, isPromise: boolean): void;
  /** Gives null if there is no such module. */
  export function op_clinch_resolve(specifier: string, referrer: string): Resolved | null;
  /** Gives null if the file needs no compiling. */
  export function op_clinch_compile(path: string): CompiledModule | null;
  /** Gives the function that `require` calls, or else the syntax error. */
  export function op_clinch_compile_commonjs(source: string, url: string): unknown;
  export function op_clinch_save_bytecode(wasCalled: boolean): void;
  export function op_clinch_require_path(specifier: string, from: string): string | null;
  export function op_clinch_is_lenient(path: string): boolean;
  export function op_clinch_locate(stack: string): object | null;
  /** Lists the files whose code was running when the error was made, innermost first. */
  export function op_clinch_stack_files(error: Error): string[];
  /** Gives the last import that the native loader could not resolve, if there is one. */
  export function op_clinch_last_unresolved<Reason>(): Reason | null;
  /** Takes, as JSON, the reason of an error that may be about to end the process. */
  export function op_clinch_note_uncaught(reason: string): void;
  export function op_clinch_refusal_count(): number;
  /** Lists the paths and hosts that have been refused since the count was `count`. */
  export function op_clinch_refused_since(count: number): string[];
  /**
   * Gives the `Survey` of `crates/base`. `provided` lists the `@cline/*` exports that clinch
   * implements.
   */
  export function op_clinch_survey(entry: string, provided: string[]): object;
  /** Takes V8's counts for a script, and gives a `FileCoverage` for each of its sources. */
  export function op_clinch_cover(path: string, ranges: object[]): object[];
  export function op_clinch_note_spawn(program: string, stack: string): void;
  /** Unlike an attempt to read the file, this warns nobody. */
  export function op_clinch_may_read(path: string): boolean;
  export function op_clinch_tool_definition(name: string): {
    name: string;
    description: string;
    inputSchema: Record<string, unknown>;
  };
  /** Takes JSON, and gives it in the form of the tool's schema. Throws if it is invalid. */
  export function op_clinch_tool_check(name: string, input: string): unknown;
  /** Takes a `ToolCall` as JSON, and gives a resource. Closing that cancels the call. */
  export function op_clinch_tool_start(call: string): number;
  /** Gives null once the resource is closed. */
  export function op_clinch_tool_next(
    resource: number,
  ): Promise<{ update: object } | { result: unknown } | null>;
  export function op_clinch_receive(): Promise<string>;
  export function op_clinch_begin_footprint(): void;
  /** Gives the `Footprint` of `crates/base`. */
  export function op_clinch_end_footprint(): { obstacle: string | null };
  export function op_clinch_has_message(): boolean;
  /** Throws a RangeError if the message is too large. */
  export function op_clinch_send(line: string): void;
}

declare module "ext:core/mod.js" {
  export const core: {
    createLazyLoader<Namespace>(specifier: string): () => Namespace;
    createSystemTimer(callback: () => void, milliseconds: number, isRefed: boolean): unknown;
    evalContext(source: string, url: string): [value: unknown, error: { thrown: unknown } | null];
    eventLoopHasMoreWork(): boolean;
    getActiveImmediateCount(): number;
    /** Has an entry for each timer and op that began while tracing was on, and has not ended. */
    getAllLeakTraces(): Map<string, string>;
    isModuleNamespaceObject(value: unknown): boolean;
    isNativeError(value: unknown): value is Error;
    queueNextTick(tick: { callback(): void; asyncId: number; triggerAsyncId: number }): void;
    resources(): Record<number, string>;
    setLeakTracingEnabled(isOn: boolean): void;
    tryClose(resource: number): void;
  };
  /** Rust reaches this object as `Deno[Deno.internal]`. */
  export const internals: {
    clinch: object;
    /** A patch puts this here when `node:test` is loaded. */
    mockTimers?: object;
    /** It is absent in a forked child, where Deno has started `process` itself. */
    __nodeBootstrapArgs?: Record<"argv0" | "denoArgs" | "denoVersion" | "nodeDebug", unknown>;
    /** These two exist once `node:process` has been evaluated. */
    __bootstrapNodeProcess?(...args: unknown[]): void;
    dispatchProcessExitEvent?(): void;
  };
}
