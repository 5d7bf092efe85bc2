// Which of the built-in tools an agent gets.

import type { ToolPolicy } from "../agents/types.ts";
import type { AgentTool } from "../types.ts";
import {
  createShellTool,
  editorTool,
  patchTool,
  questionTool,
  readFilesTool,
  searchTool,
  skillsTool,
  submitTool,
  type ToolConfig,
  webFetchTool,
} from "./definitions.ts";
import { createDefaultExecutors, type Executors } from "./executors.ts";
import type { ShellOptions } from "./native.ts";

const FEATURES = [
  "ReadFiles",
  "Search",
  "Bash",
  "WebFetch",
  "ApplyPatch",
  "Editor",
  "Skills",
  "AskQuestion",
  "SubmitAndExit",
  "SpawnAgent",
  "AgentTeams",
] as const;

type Feature = (typeof FEATURES)[number];
type Preset = Record<`enable${Feature}`, boolean>;
type Options = ToolConfig & Partial<Preset> & { executors?: Partial<Executors> };

function preset(...enabled: Feature[]): Preset {
  const flags = FEATURES.map((feature) => [`enable${feature}`, enabled.includes(feature)]);
  return Object.fromEntries(flags);
}

const LOOKING: Feature[] = ["ReadFiles", "Search", "SpawnAgent", "AgentTeams"];
const PLANNING: Feature[] = [...LOOKING, "Bash", "WebFetch", "Skills", "AskQuestion"];

export const ToolPresets = {
  act: preset(...PLANNING, "Editor"),
  plan: preset(...PLANNING),
  search: preset(...LOOKING),
  minimal: preset("Bash", "SpawnAgent"),
  yolo: preset("ReadFiles", "Bash", "Editor", "SubmitAndExit"),
};

export const DefaultToolNames = {
  READ_FILES: "read_files",
  SEARCH_CODEBASE: "search_codebase",
  RUN_COMMANDS: "run_commands",
  FETCH_WEB_CONTENT: "fetch_web_content",
  APPLY_PATCH: "apply_patch",
  EDITOR: "editor",
  SKILLS: "skills",
  ASK: "ask_question",
  SUBMIT_AND_EXIT: "submit_and_exit",
};

export const ALL_DEFAULT_TOOL_NAMES = Object.values(DefaultToolNames);

/** A tool is made if it is enabled and has an executor. */
export function createDefaultTools(options: Options): AgentTool[] {
  const { executors = {} } = options;
  const make = <Name extends keyof Executors>(
    feature: Feature,
    name: Name,
    factory: (executor: Executors[Name], config: ToolConfig) => AgentTool,
  ) => {
    const executor = executors[name];
    const enabled = options[`enable${feature}`] ?? ToolPresets.act[`enable${feature}`];
    return enabled && executor ? factory(executor, options) : undefined;
  };
  return [
    make("ReadFiles", "readFile", readFilesTool),
    make("Search", "search", searchTool),
    make("Bash", "bash", createShellTool),
    make("WebFetch", "webFetch", webFetchTool),
    make("Editor", "editor", editorTool) ?? make("ApplyPatch", "applyPatch", patchTool),
    make("Skills", "skills", skillsTool),
    // A run that ends by submitting is unattended, so it has nobody to ask.
    make("SubmitAndExit", "submit", submitTool) ?? make("AskQuestion", "askQuestion", questionTool),
  ].filter((tool) => tool !== undefined);
}

export function createDefaultToolsWithPreset(name: keyof typeof ToolPresets, options: Options) {
  return createDefaultTools({ ...ToolPresets[name], ...options });
}

export function createBuiltinTools(
  options: Options & { shell?: string; executorOptions?: { bash?: ShellOptions } } = {},
): AgentTool[] {
  const { shell, bashTimeoutMs: timeoutMs, executorOptions } = options;
  const defaults = createDefaultExecutors({ bash: { shell, timeoutMs, ...executorOptions?.bash } });
  return createDefaultTools({ ...options, executors: { ...defaults, ...options.executors } });
}

export function createToolPoliciesWithPreset(name: string): Record<string, ToolPolicy> {
  const names = name === "yolo" ? ["*", ...ALL_DEFAULT_TOOL_NAMES] : [];
  return Object.fromEntries(names.map((tool) => [tool, { enabled: true, autoApprove: true }]));
}
