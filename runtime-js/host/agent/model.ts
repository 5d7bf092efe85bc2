// The last steps before the model: plugins' message builders, the cap on results, the recording.

import {
  createAgentModel,
  fromProviderMessages,
  type Message,
  shorten,
  toProviderMessages,
} from "../../cline/llms/index.ts";
import type {
  AgentModel,
  AgentModelEvent,
  AgentModelRequest,
  ProviderChoice,
} from "../../cline/model-types.ts";
import { messageOf } from "../failure.ts";
import type { Runner } from "./runner.ts";

export interface ModelPlan {
  source: "network" | "plugin" | "playback";
  choice: ProviderChoice;
  hasBuilders: boolean;
  isRecorded: boolean;
  maxResultChars: number | null;
}

type Events = AsyncIterable<AgentModelEvent>;

export function modelOf(plan: ModelPlan, runner: Runner): AgentModel {
  return {
    async *stream(given) {
      const build = (messages: Message[]) => runner.ask<Message[]>("buildMessages", { messages });
      const built = plan.hasBuilders
        ? fromProviderMessages(await build(toProviderMessages(given.messages)))
        : given.messages;
      if (given.signal?.aborted) return;
      const request = { ...given, messages: shorten(built, plan.maxResultChars ?? undefined) };
      const events = SOURCES[plan.source](request, runner, plan.choice);
      yield* plan.isRecorded ? recorded(request, events, runner) : events;
    },
  };
}

const SOURCES = { network, plugin, playback };

async function* network(
  request: AgentModelRequest,
  runner: Runner,
  choice: ProviderChoice,
): Events {
  const log = (message: string) =>
    void runner.ask("event", { event: { type: "status-notice", message } });
  // The host has supplied the key, if there is one. This process has none of the user's variables.
  const model = createAgentModel({ ...choice, apiKeyEnv: [], logger: { log, debug: () => {} } });
  yield* await model.stream(request);
}

async function* plugin({ signal, ...request }: AgentModelRequest, runner: Runner): Events {
  const { promise: aborted, resolve } = Promise.withResolvers<null>();
  signal?.addEventListener("abort", () => resolve(null));
  for (let fields: object = { request }; !signal?.aborted; fields = {}) {
    const next = runner.ask<AgentModelEvent | null>("pluginModel", fields);
    const event = await Promise.race([next, aborted]);
    if (!event) return;
    yield event;
  }
}

async function* playback(request: AgentModelRequest, runner: Runner): Events {
  const { systemPrompt, tools } = request;
  const messages = toProviderMessages(request.messages);
  yield* await runner.ask<AgentModelEvent[]>("playback", {
    request: { systemPrompt, messages, tools },
  });
}

async function* recorded(request: AgentModelRequest, events: Events, runner: Runner): Events {
  const reply: AgentModelEvent[] = [];
  try {
    for await (const event of events) {
      const last = reply.at(-1);
      const continues = "text" in event && last?.type === event.type && !("metadata" in event);
      if (continues && "text" in last) last.text += event.text;
      else reply.push({ ...event });
      yield event;
    }
  } catch (error) {
    reply.push({ type: "finish", reason: "error", error: messageOf(error), errorRetryable: false });
    throw error;
  } finally {
    await runner.ask("record", { messages: toProviderMessages(request.messages), reply });
  }
}
