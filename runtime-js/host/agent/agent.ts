// The agent of `clinch run`, in a process that has no plugin's code. It runs the same loop as
// `@cline/agents`, and asks `crates/frontends/src/agent` for all that concerns plugins, tools and the user.

import { OutOfTurns } from "../../cline/agents/errors.ts";
import { AgentRuntime } from "../../cline/agents/runtime.ts";
import type { AgentEvent, AgentHooks } from "../../cline/agents/types.ts";
import { type AgentTool, newId } from "../../cline/index.ts";
import type { AgentMessage } from "../../cline/model-types.ts";
import { messageOf } from "../failure.ts";
import { tell } from "../mailbox.ts";
import { Line } from "./line.ts";
import { type ModelPlan, modelOf } from "./model.ts";

/** Made in `crates/frontends/src/agent/run.rs`. */
interface Plan extends ModelPlan {
  prompt: string;
  systemPrompt: string;
  sessionId: string;
  tools: Omit<AgentTool, "execute">[];
  /** Those that some plugin has. */
  hooks: string[];
  maxIterations: number;
}

export class HostedAgent {
  #agentId: string | undefined;
  #history: readonly AgentMessage[] = [];

  startRun({ plan }: { plan: Plan }): void {
    // A throw here ends the process, and so the run.
    void this.#run(plan);
  }

  async #run(plan: Plan): Promise<void> {
    const { sessionId, systemPrompt, maxIterations, choice } = plan;
    this.#agentId ??= newId("agent");
    const line: Line = new Line(() => agent);
    const agent = new AgentRuntime({
      agentId: this.#agentId,
      sessionId,
      conversationId: sessionId,
      systemPrompt,
      maxIterations,
      initialMessages: this.#history,
      messageModelInfo: { id: choice.modelId, provider: choice.providerId },
      model: modelOf(plan, line),
      tools: plan.tools.map((tool) => toolOf(tool, line)),
      hooks: hooksOf(plan.hooks, line),
      consumePendingUserMessage: () => line.steering.splice(0).join("\n\n"),
    });
    void line.listen();
    const { status, outputText: text, messages, error } = await agent.run(plan.prompt);
    line.stopListening();
    this.#history = messages;
    const { lastError: reason, lastErrorClass: errorClass } = agent.snapshot();
    const ending = {
      status,
      text,
      messages,
      ...(status !== "completed" && { reason, errorClass }),
      isOutOfTurns: error instanceof OutOfTurns,
    };
    await tell({ type: "done", ending, unread: line.steering });
  }
}

function toolOf(definition: Omit<AgentTool, "execute">, line: Line): AgentTool {
  const execute: AgentTool["execute"] = (_, { toolCallId, snapshot }) =>
    line.ask("execute", { id: toolCallId, snapshot });
  return { ...definition, execute };
}

function hooksOf(wanted: string[], line: Line): AgentHooks {
  const relay = <Result>(name: string) =>
    wanted.includes(name)
      ? (payload: object) => line.ask<Result>("hook", { name, payload: sendable(payload) })
      : undefined;
  return {
    beforeRun: relay("beforeRun"),
    beforeModel: relay("beforeModel"),
    afterModel: relay("afterModel"),
    afterRun: relay("afterRun"),
    // Policy and approval are a part of this step, and a refusal is what `execute` then gives.
    beforeTool: ({ toolCall, snapshot }) => line.ask("admit", { call: toolCall, snapshot }),
    afterTool: ({ toolCall, result, snapshot }) =>
      line.ask("conclude", { call: toolCall, snapshot, flaw: result.isError && result.output }),
    onEvent: (event) => {
      if (!wanted.includes("onEvent")) return line.ask("event", { event: shown(event) });
      // A delta leaves the history as it was, and there may be thousands of them.
      const { messages, ...snapshot } = event.snapshot;
      const history = event.type.endsWith("-delta") ? undefined : messages;
      const payload = sendable({ ...event, snapshot });
      return line.ask("event", { event: shown(event), payload, history });
    },
  };
}

/** JSON would make `{}` of an error. */
function sendable(fields: object): object {
  const { error, result } = fields as { error?: unknown; result?: object };
  return {
    ...fields,
    error: error && { name: Object(error).name, message: messageOf(error) },
    result: result && sendable(result),
  };
}

/** Without what the events before it have said. */
function shown({ snapshot, ...event }: AgentEvent): object {
  if (event.type !== "run-finished") return { ...sendable(event), accumulatedText: undefined };
  const reason = event.result.status === "aborted" ? snapshot.lastError : undefined;
  return { ...event, result: { ...event.result, messages: undefined, reason } };
}
