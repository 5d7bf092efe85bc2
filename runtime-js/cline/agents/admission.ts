// Decides whether a tool call may run: hooks, then policy, then approval.

import { repairInput } from "../internal/repair.ts";
import { trimNonEmpty } from "../internal/text.ts";
import { isRecord, messageOf } from "../internal/values.ts";
import type { ToolCallPart } from "../model-types.ts";
import type { AgentTool } from "../types.ts";
import { obeyStop } from "./errors.ts";
import type { RunState } from "./state.ts";
import type { AgentOptions, ToolPolicy } from "./types.ts";

export interface Admission {
  /** The call, with its input as the hooks left it. */
  toolCall: ToolCallPart;
  tool?: AgentTool;
  /** Why the call must not run, in words for the model. */
  refusal?: string;
}

const NOT_A_FAULT = "Nothing is broken. Ask the user how to go on.";

export async function admit(run: RunState, call: ToolCallPart): Promise<Admission> {
  const { conversation, options } = run;
  const tool = conversation.agent.tools.get(call.toolName);
  const flaw = malformationOf(call);
  if (flaw || !tool) {
    return { toolCall: call, tool, refusal: flaw ?? `Unknown tool: ${call.toolName}` };
  }

  let input = repairInput(call.input, tool.inputSchema);
  const decide = (refusal?: string) => ({ toolCall: { ...call, input }, tool, refusal });
  let policy = policyOf(tool, options.toolPolicies);
  for (const hook of conversation.hooks("beforeTool")) {
    const snapshot = conversation.snapshot();
    const result = await hook({ snapshot, tool, toolCall: { ...call, input }, input });
    if (result?.input !== undefined) input = result.input;
    policy = { ...policy, ...result?.policy };
    run.addContext("PreToolUse", result?.appendContext, call);
    obeyStop(result);
    if (result?.skip) {
      return decide(result.reason || `Tool ${tool.name} was blocked by a runtime hook`);
    }
  }

  if (policy.enabled === false) return decide(`Tool "${tool.name}" is disabled by policy`);
  if (policy.autoApprove !== false) return decide();
  const denial = await seekApproval(run, { ...call, input }, policy);
  return decide(denial === undefined ? undefined : `${denial} -- ${NOT_A_FAULT}`);
}

/** A tool is as restricted as any that it delegates to. */
export function policyOf(tool: AgentTool, policies: AgentOptions["toolPolicies"]): ToolPolicy {
  const named = (name: string) => ({ ...policies?.["*"], ...policies?.[name] });
  const policy = named(tool.name);
  for (const delegate of (tool.policyDependencies ?? []).map(named)) {
    if (delegate.enabled === false) policy.enabled = false;
    if (delegate.autoApprove === false) policy.autoApprove = false;
  }
  return policy;
}

function malformationOf({ metadata }: ToolCallPart): string | undefined {
  if (!isRecord(metadata)) return undefined;
  const { toolSource, inputParseError } = metadata;
  if (isRecord(toolSource) && toolSource.executionMode === "provider") {
    return `Tool execution is disabled for provider ${toolSource.providerId ?? "provider"}`;
  }
  return typeof inputParseError === "string" ? inputParseError : undefined;
}

/** Asks for approval, and gives the reason if it is refused. */
async function seekApproval(
  { conversation, options }: RunState,
  { toolCallId, toolName, input }: ToolCallPart,
  policy: ToolPolicy,
): Promise<string | undefined> {
  const { requestToolApproval, agentId } = options;
  if (!requestToolApproval) {
    return `Tool "${toolName}" needs approval, and the agent has no \`requestToolApproval\``;
  }
  const conversationId = trimNonEmpty(options.conversationId) ?? conversation.runId ?? agentId;
  const sessionId = trimNonEmpty(options.sessionId) ?? conversationId;
  const asker = { sessionId, agentId, conversationId, iteration: conversation.iteration };
  try {
    const answer = await requestToolApproval({ ...asker, toolCallId, toolName, input, policy });
    return answer.approved ? undefined : (answer.reason ?? "Tool was not executed");
  } catch (error) {
    return `Tool "${toolName}" approval request failed: ${messageOf(error)}`;
  }
}
