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
import type { Line } from "./line.ts";

export interface ModelPlan {
  source: "network" | "plugin" | "playback";
  choice: ProviderChoice;
  hasBuilders: boolean;
  isRecorded: boolean;
  maxResultChars: number | null;
}

type Events = AsyncIterable<AgentModelEvent>;

export function modelOf(plan: ModelPlan, line: Line): AgentModel {
  return {
    async *stream(given) {
      const build = (messages: Message[]) => line.ask<Message[]>("buildMessages", { messages });
      const built = plan.hasBuilders
        ? fromProviderMessages(await build(toProviderMessages(given.messages)))
        : given.messages;
      if (given.signal?.aborted) return;
      const request = { ...given, messages: shorten(built, plan.maxResultChars ?? undefined) };
      const events = SOURCES[plan.source](request, line, plan.choice);
      yield* plan.isRecorded ? recorded(request, events, line) : events;
    },
  };
}

const SOURCES = { network, plugin, playback };

async function* network(request: AgentModelRequest, line: Line, choice: ProviderChoice): Events {
  const log = (message: string) =>
    void line.ask("event", { event: { type: "status-notice", message } });
  // The key has been given, if there is one; this process has none of the user's variables.
  const model = createAgentModel({ ...choice, apiKeyEnv: [], logger: { log, debug: () => {} } });
  yield* await model.stream(request);
}

async function* plugin({ signal, ...request }: AgentModelRequest, line: Line): Events {
  const { promise: aborted, resolve } = Promise.withResolvers<null>();
  signal?.addEventListener("abort", () => resolve(null));
  for (let fields: object = { request }; !signal?.aborted; fields = {}) {
    const next = line.ask<AgentModelEvent | null>("pluginModel", fields);
    const event = await Promise.race([next, aborted]);
    if (!event) return;
    yield event;
  }
}

async function* playback(request: AgentModelRequest, line: Line): Events {
  const { systemPrompt, tools } = request;
  const messages = toProviderMessages(request.messages);
  yield* await line.ask<AgentModelEvent[]>("playback", {
    request: { systemPrompt, messages, tools },
  });
}

async function* recorded(request: AgentModelRequest, events: Events, line: Line): Events {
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
    await line.ask("record", { messages: toProviderMessages(request.messages), reply });
  }
}
