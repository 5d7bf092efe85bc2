// Runs the tool calls of one reply.

import { messageOf } from "../internal/values.ts";
import type { AgentMessage, ToolCallPart } from "../model-types.ts";
import type { AgentTool } from "../types.ts";
import { type Admission, admit } from "./admission.ts";
import { obeyStop } from "./errors.ts";
import { newMessage } from "./messages.ts";
import type { RunState } from "./state.ts";
import type { ToolResult } from "./types.ts";

export interface Outcome {
  tool?: AgentTool;
  result: ToolResult;
  message: AgentMessage;
}

/** Every call is admitted or refused before any runs. Outcomes are in the order of `calls`. */
export async function runToolCalls(run: RunState, calls: ToolCallPart[]): Promise<Outcome[]> {
  // Neighbours that may overlap make one batch; any other call is a batch of its own.
  const batches: Admission[][] = [];
  let open: Admission[] | undefined;
  for (const call of calls) {
    const admission = await admit(run, call);
    const parallel = (admission.tool?.executionMode ?? run.options.toolExecution) === "parallel";
    const batch = (parallel && open) || [];
    if (batch.push(admission) === 1) batches.push(batch);
    open = parallel ? batch : undefined;
  }

  const outcomes: Outcome[] = [];
  for (const batch of batches) {
    outcomes.push(...(await Promise.all(batch.map((admission) => runAdmitted(run, admission)))));
  }
  return outcomes;
}

async function runAdmitted(
  run: RunState,
  { toolCall, tool, refusal }: Admission,
): Promise<Outcome> {
  const { conversation } = run;
  const { iteration } = conversation;

  const startedAt = new Date();
  await conversation.emit({ type: "tool-started", iteration, toolCall });
  let result = tool && !refusal ? await execute(run, tool, toolCall) : failure(refusal);
  const endedAt = new Date();

  if (tool) {
    const durationMs = Math.max(0, endedAt.getTime() - startedAt.getTime());
    const about = { tool, toolCall, input: toolCall.input, startedAt, endedAt, durationMs };
    for (const hook of conversation.hooks("afterTool")) {
      const verdict = await hook({ snapshot: conversation.snapshot(), ...about, result });
      run.addContext("PostToolUse", verdict?.appendContext, toolCall);
      obeyStop(verdict);
      result = verdict?.result || result;
    }
    if (!refusal && !result.isError) run.addContext("ToolSuccess", tool.successContext, toolCall);
  }

  const { toolCallId, toolName } = toolCall;
  const { output, isError } = result;
  const message = newMessage("tool", [
    { type: "tool-result", toolCallId, toolName, output, isError },
  ]);
  await conversation.emit({ type: "tool-finished", iteration, toolCall, message });
  return { tool, result, message };
}

async function execute(
  run: RunState,
  tool: AgentTool,
  toolCall: ToolCallPart,
): Promise<ToolResult> {
  const { conversation, options } = run;
  const { iteration, runId } = conversation;
  try {
    const output = await tool.execute(toolCall.input, {
      sessionId: options.sessionId,
      agentId: options.agentId,
      conversationId: options.conversationId,
      runId,
      iteration,
      toolCallId: toolCall.toolCallId,
      signal: run.abort.signal,
      metadata: options.toolContextMetadata,
      snapshot: conversation.snapshot(),
      emitUpdate: (update) =>
        conversation.post({ type: "tool-updated", iteration, toolCall, update }),
    });
    return { output };
  } catch (error) {
    return failure(messageOf(error));
  }
}

function failure(error: string | undefined): ToolResult {
  return { output: { error }, isError: true };
}
