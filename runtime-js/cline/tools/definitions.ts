// Makes a tool of each executor: it checks the input, and gives an outcome for each item.

import { op_clinch_tool_check, op_clinch_tool_definition } from "ext:core/ops";
import { isRecord, messageOf } from "../internal/values.ts";
import type { AgentTool, ToolContext } from "../types.ts";
import { CommandError, type Executors, FAILURES, type FileRequest } from "./executors.ts";
import type { Outcome } from "./native.ts";

type Timed = "fileRead" | "search" | "bash" | "webFetch" | "editor" | "applyPatch";

/** Each time limit applies to one item of a call's input. */
export type ToolConfig = { cwd?: string } & { [Tool in Timed as `${Tool}TimeoutMs`]?: number };

const MAX_QUERY = 200;

export function readFilesTool(executor: Executors["readFile"], config: ToolConfig): AgentTool {
  const item = itemRunner("read_files", config, config.fileReadTimeoutMs);
  const label = ({ path, start_line: start, end_line: end }: FileRequest) =>
    start || end ? `${path}:${start ?? 1}-${end ?? "EOF"}` : path;
  return define<{ files: FileRequest[] }>("read_files", 20_000, 1, ({ files }, call) =>
    Promise.all(files.map((file) => item(label(file), call, (context) => executor(file, context)))),
  );
}

export function searchTool(executor: Executors["search"], config: ToolConfig): AgentTool {
  const item = itemRunner("search_codebase", config, config.searchTimeoutMs);
  return define<{ queries: string[] }>("search_codebase", 60_000, 1, ({ queries }, call) =>
    Promise.all(
      queries.map((query) => item(query, call, (context) => executor(query, context.cwd, context))),
    ),
  );
}

export function createShellTool(executor: Executors["bash"], config: ToolConfig = {}): AgentTool {
  const item = itemRunner("run_commands", config, config.bashTimeoutMs);
  return define<{ commands: string[] }>("run_commands", 60_000, 0, async ({ commands }, call) => {
    const outcomes = [];
    for (const [commandIndex, command] of commands.entries()) {
      const cut = command.length - MAX_QUERY;
      const note = cut > 0 ? ` ... [command truncated: ${cut} more chars]` : "";
      const query = command.slice(0, MAX_QUERY) + note;
      const emitUpdate = (update: unknown) =>
        call?.emitUpdate?.(isRecord(update) ? { ...update, commandIndex, query } : update);
      outcomes.push(
        await item(query, { ...call, emitUpdate }, (context) =>
          executor(command, context.cwd, context),
        ),
      );
    }
    return outcomes;
  });
}

export function webFetchTool(executor: Executors["webFetch"], config: ToolConfig): AgentTool {
  const item = itemRunner("fetch_web_content", config, config.webFetchTimeoutMs);
  type Input = { requests: { url: string; prompt: string }[] };
  return define<Input>("fetch_web_content", 60_000, 2, ({ requests }, call) =>
    Promise.all(
      requests.map(({ url, prompt }) =>
        item(url, call, (context) => executor(url, prompt, context)),
      ),
    ),
  );
}

export function editorTool(executor: Executors["editor"], config: ToolConfig): AgentTool {
  const item = itemRunner("editor", config, config.editorTimeoutMs);
  return define<{ path: string; insert_line?: number | null }>(
    "editor",
    30_000,
    0,
    (edit, call) => {
      const query = `${edit.insert_line == null ? "edit" : "insert"}:${edit.path}`;
      return item(query, call, (context) => executor(edit, context.cwd, context));
    },
  );
}

export function patchTool(executor: Executors["applyPatch"], config: ToolConfig): AgentTool {
  const item = itemRunner("apply_patch", config, config.applyPatchTimeoutMs);
  return define<object>("apply_patch", 30_000, 0, (patch, call) =>
    item("apply_patch", call, (context) => executor(patch, context.cwd, context)),
  );
}

export function skillsTool(executor: Executors["skills"]): AgentTool {
  const tool = define<{ skill: string; args?: string | null }>("skills", 15_000, 0, (input, call) =>
    executor(input.skill, input.args ?? undefined, call),
  );
  const names = executor.configuredSkills
    ?.filter(({ disabled }) => !disabled)
    .map(({ name }) => name);
  if (names?.length) tool.description += `\nThe skills are: ${names.join(", ")}.`;
  return tool;
}

export function questionTool(executor: Executors["askQuestion"]): AgentTool {
  type Input = { question: string; options: string[] };
  return {
    ...define<Input>("ask_question", undefined, 0, ({ question, options }, call) =>
      executor(question, options, call),
    ),
    successContext: "That is the user's answer. Go on with the task.",
  };
}

export function submitTool(executor: Executors["submit"]): AgentTool {
  return {
    ...op_clinch_tool_definition("submit_and_exit"),
    lifecycle: { completesRun: true },
    timeoutMs: 15_000,
    retryable: false,
    maxRetries: 0,
    async execute(input, call) {
      const { summary, verified } = Object(input);
      if (typeof summary !== "string" || typeof verified !== "boolean") {
        throw new Error('invalid input for tool "submit_and_exit": give `summary` and `verified`');
      }
      return executor(summary, verified, call);
    },
  };
}

function define<Input>(
  name: string,
  timeoutMs: number | undefined,
  maxRetries: number,
  run: (input: Input, call: ToolContext) => Promise<unknown>,
): AgentTool {
  return {
    ...op_clinch_tool_definition(name),
    timeoutMs,
    retryable: maxRetries > 0,
    maxRetries,
    execute: async (input, call) =>
      run(op_clinch_tool_check(name, JSON.stringify(input ?? null)) as Input, call),
  };
}

type Work = (context: ToolContext & { cwd: string }) => Promise<unknown>;

/**
 * Makes the function that runs one item of this tool. An item that fails does not fail the call.
 */
function itemRunner(name: keyof typeof FAILURES, { cwd }: ToolConfig, limitMs: number | undefined) {
  return async (query: string, call: ToolContext, work: Work): Promise<Outcome> => {
    const late = new AbortController();
    const signal = AbortSignal.any([late.signal, ...(call?.signal ? [call.signal] : [])]);
    const { promise: expired, reject } = Promise.withResolvers();
    const expire = () => {
      late.abort(new Error(`timed out after ${limitMs}ms`));
      reject(late.signal.reason);
    };
    const timer = limitMs ? setTimeout(expire, limitMs) : undefined;
    try {
      const context = { ...call, cwd: cwd ?? process.cwd(), signal };
      return { query, result: await Promise.race([work(context), expired]), success: true };
    } catch (error) {
      return error instanceof CommandError
        ? { query, result: error.output, error: error.message, success: false }
        : { query, result: "", error: FAILURES[name] + messageOf(error), success: false };
    } finally {
      clearTimeout(timer);
    }
  };
}
