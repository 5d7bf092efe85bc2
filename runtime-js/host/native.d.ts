// Everything that `runtime-js` takes from Rust and from Deno's runtime. See `crates/worker/src/ops.rs`.

declare module "ext:core/ops" {
  /** Where an import leads. */
  export interface Resolved {
    url: string;
    /** Null for what is not a file: built-in modules and `data:` URLs. */
    path: string | null;
    /** Whether Node would take the file for an ES module without reading it. */
    esm: boolean;
  }

  /** The output of `crates/worker/src/compile`. */
  export interface CompiledModule {
    url: string;
    /** It has `import` or `export` statements. */
    esm: boolean;
    /** It has a top-level `await`, so its body is an async generator. */
    awaits: boolean;
    /** It may use `require` or `module`. */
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

  /** Null if there is no such module. */
  export function op_clinch_resolve(specifier: string, referrer: string): Resolved | null;
  /** Null if the file runs as it is. */
  export function op_clinch_compile(path: string): CompiledModule | null;
  /** The function that `require` calls, or else the syntax error. */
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
  /** `Survey` in `crates/base/src/protocol/facts.rs`. `provided` are the host exports that are real. */
  export function op_clinch_survey(entry: string, provided: string[]): object;
  export function op_clinch_note_spawn(program: string): void;
  /** Unlike an attempt to read, it warns nobody. */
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
  /** Null once the resource is closed. */
  export function op_clinch_tool_next(
    resource: number,
  ): Promise<{ update: object } | { result: unknown } | null>;
  export function op_clinch_receive(): Promise<string>;
  /** Throws a RangeError if the message is too large. */
  export function op_clinch_send(line: string): void;
}

declare module "ext:core/mod.js" {
  export const core: {
    createLazyLoader<Namespace>(specifier: string): () => Namespace;
    evalContext(source: string, url: string): [value: unknown, error: { thrown: unknown } | null];
    isModuleNamespaceObject(value: unknown): boolean;
    isNativeError(value: unknown): value is Error;
    tryClose(resource: number): void;
  };
  /** Reachable as `Deno[Deno.internal]`. */
  export const internals: {
    clinch: object;
    /** Present once something has used `process`. */
    dispatchProcessExitEvent?(): void;
  };
}
