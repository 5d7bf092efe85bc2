// An executor does one item of a tool's input. A plugin may bring its own, or wrap these.

import type { ToolContext } from "../types.ts";
import { runNative, type ShellOptions } from "./native.ts";

export interface FileRequest {
  path: string;
  start_line?: number | null;
  end_line?: number | null;
}

type Executor<Arguments extends unknown[]> = (
  ...all: [...Arguments, context: ToolContext]
) => Promise<unknown>;

export interface Executors {
  readFile: Executor<[request: FileRequest]>;
  search: Executor<[query: string, cwd: string]>;
  bash: Executor<[command: string | object, cwd: string]>;
  webFetch: Executor<[url: string, prompt: string]>;
  editor: Executor<[input: object, cwd: string]>;
  applyPatch: Executor<[input: object, cwd: string]>;
  skills: Executor<[skill: string, args: string | undefined]> & {
    configuredSkills?: { name: string; disabled?: boolean }[];
  };
  askQuestion: Executor<[question: string, options: string[]]>;
  submit: Executor<[summary: string, verified: boolean]>;
}

/** What each tool puts before its executor's error. */
export const FAILURES = {
  read_files: "Error reading file: ",
  search_codebase: "Search failed: ",
  run_commands: "Command failed: ",
  fetch_web_content: "Error fetching web content: ",
  editor: "Editor operation failed: ",
  apply_patch: "apply_patch failed: ",
};

/** A command that ran, and so has output to show. */
export class CommandError extends Error {
  readonly output: string;

  constructor(message: string, output: string) {
    super(message);
    this.output = output;
  }
}

export class CommandExitError extends CommandError {
  override readonly name = "CommandExitError";
  readonly exitCode: number;

  constructor(exitCode: number, output: string) {
    super(`Command exited with code ${exitCode}`, output);
    this.exitCode = exitCode;
  }
}

async function execute(
  name: keyof typeof FAILURES,
  input: unknown,
  context: ToolContext,
  shell?: ShellOptions,
): Promise<unknown> {
  const { result, error, exitCode } = await runNative(name, input, context, shell);
  if (error === undefined) return result;
  if (exitCode !== undefined) throw new CommandExitError(exitCode, String(result));
  if (result) throw new CommandError(error, String(result));
  // The tool that wraps this executor puts the prefix back.
  throw new Error(error.replace(new RegExp(`^${FAILURES[name]}`), ""));
}

export function createShellExecutor(options?: ShellOptions): Executors["bash"] {
  return (command, cwd, context) =>
    execute("run_commands", { commands: [command] }, { ...context, cwd }, options);
}

export function createEditorExecutor(): Executors["editor"] {
  return (input, cwd, context) => execute("editor", input, { ...context, cwd });
}

export function createApplyPatchExecutor(): Executors["applyPatch"] {
  return (input, cwd, context) => execute("apply_patch", input, { ...context, cwd });
}

export function createDefaultExecutors(options?: { bash?: ShellOptions }): Partial<Executors> {
  return {
    readFile: (request, context) => execute("read_files", { files: [request] }, { ...context }),
    search: (query, cwd, context) =>
      execute("search_codebase", { queries: [query] }, { ...context, cwd }),
    bash: createShellExecutor(options?.bash),
    webFetch: (url, prompt, context) =>
      execute("fetch_web_content", { requests: [{ url, prompt }] }, { ...context }),
    applyPatch: createApplyPatchExecutor(),
    editor: createEditorExecutor(),
  };
}
