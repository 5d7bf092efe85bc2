// Builds a session's agent: its model, tools and system prompt, and what its extensions add.

import { policyOf } from "../agents/admission.ts";
import { AgentRuntime } from "../agents/runtime.ts";
import type { AgentHooks } from "../agents/types.ts";
import { ContributionRegistry } from "../internal/registry.ts";
import {
  createAgentModel,
  fromProviderMessages,
  type Message,
  toProviderMessages,
} from "../llms/index.ts";
import type { AgentModel } from "../model-types.ts";
import { createSessionId } from "../shared/helpers.ts";
import { createBuiltinTools, ToolPresets } from "../tools/sets.ts";
import type { AgentTool, MessageBuilder, PluginRule } from "../types.ts";
import { connectionOf } from "./credentials.ts";
import { forModel, fromStored } from "./transcript.ts";
import type { Capabilities, CoreOptions, SessionConfig, StartInput } from "./types.ts";

export type ResolvedConfig = SessionConfig & {
  sessionId: string;
  cwd: string;
  workspaceRoot: string;
};

/** How the agent reaches its session. */
export interface SessionHandle {
  takeSteering(): string | undefined;
  /** Shows the session as pending until `answer` comes. */
  waitFor<Answer>(answer: () => Answer): Promise<Awaited<Answer>>;
}

export async function buildAgent(
  core: CoreOptions,
  input: StartInput,
  config: ResolvedConfig,
  session: SessionHandle,
): Promise<AgentRuntime> {
  const { sessionId, cwd, extensions = [], logger = core.logger } = config;
  const model = createAgentModel({ ...connectionOf(config), fetch: core.fetch, logger });
  const workspaceInfo = { rootPath: config.workspaceRoot };
  const setupContext = { session: { sessionId }, cwd, workspaceInfo, logger };
  const registry = new ContributionRegistry({ extensions, setupContext });
  await registry.initialize();
  const added = registry.getRegistrySnapshot();

  const toolPolicies = input.toolPolicies ?? config.toolPolicies ?? core.toolPolicies;
  const executors = { ...core.capabilities?.toolExecutors, ...input.capabilities?.toolExecutors };
  // If two tools have the same name, the later one wins.
  const tools = [...added.tools, ...builtInTools(config, executors), ...(config.extraTools ?? [])];
  const offered = tools.filter((tool) => policyOf(tool, toolPolicies).enabled !== false);
  const rules = await ruleTexts(added.rules, offered);

  const approve = input.capabilities?.requestToolApproval ?? core.capabilities?.requestToolApproval;
  const { temperature, thinking, reasoningEffort, thinkingBudgetTokens } = config;
  const maxTokens = config.maxTokensPerTurn;
  return new AgentRuntime({
    sessionId,
    conversationId: createSessionId("conv_"),
    parentAgentId: null,
    model: withBuilders(model, added.messageBuilder),
    messageModelInfo: { id: config.modelId, provider: config.providerId },
    modelOptions: { temperature, maxTokens, thinking, reasoningEffort, thinkingBudgetTokens },
    systemPrompt: [config.systemPrompt, ...rules].filter(Boolean).join("\n\n"),
    initialMessages: fromStored(input.initialMessages ?? []),
    maxIterations: config.maxIterations,
    completionPolicy: { requireCompletionTool: config.mode === "yolo" },
    tools: offered,
    toolPolicies,
    toolContextMetadata: { sessionId },
    requestToolApproval: approve && ((request) => session.waitFor(() => approve(request))),
    hooks: config.hooks,
    plugins: extensions
      .filter(({ disabled }) => !disabled)
      .map(({ name, hooks }) => ({ name, setup: () => ({ hooks: hooks as AgentHooks }) })),
    consumePendingUserMessage: session.takeSteering,
    logger,
  });
}

function builtInTools(
  config: ResolvedConfig,
  executors: Capabilities["toolExecutors"],
): AgentTool[] {
  if (config.enableTools === false) return [];
  const { mode, providerId, modelId, cwd } = config;
  const preset = ToolPresets[mode === "plan" || mode === "yolo" ? mode : "act"];
  // OpenAI's models are trained on patches.
  const patches = providerId.includes("openai-native") || /gpt|codex/i.test(modelId);
  const editing = patches && preset === ToolPresets.act;
  const swap = editing && { enableEditor: false, enableApplyPatch: true };
  return createBuiltinTools({ ...preset, ...swap, cwd, executors });
}

async function ruleTexts(rules: PluginRule[], tools: AgentTool[]): Promise<string[]> {
  const texts = [];
  for (const rule of rules) {
    const { whenToolAvailable: needed } = rule;
    if (needed && !tools.some(({ name }) => name === needed)) continue;
    texts.push((typeof rule.content === "function" ? await rule.content() : rule.content).trim());
  }
  return texts;
}

/** Wraps the model in the message builders, which must run after `beforeModel`. */
function withBuilders(model: AgentModel, builders: MessageBuilder[]): AgentModel {
  return {
    async stream(request) {
      let messages = request.messages.filter(({ metadata }) => !metadata?.displayOnly);
      for (const builder of builders) {
        const built = await builder.build(toProviderMessages(messages));
        messages = fromProviderMessages(built as Message[]);
      }
      return model.stream({ ...request, messages: forModel(messages) });
    },
  };
}
