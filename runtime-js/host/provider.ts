// A model that a plugin provides to `clinch run`. The request is made here, in the plugin's own
// process, so that its address and its key are bound by the plugin's grants and by nothing wider.

import {
  createAgentModel,
  getProviderCollectionSync,
  registeredHandlerIds,
  registeredProviderIds,
} from "../cline/llms/index.ts";
import type { AgentModelEvent, AgentModelRequest, ProviderChoice } from "../cline/model-types.ts";

export interface ModelCall {
  /** This starts a new reply. Without it, the call reads on in the current one. */
  start?: { choice: ProviderChoice; request: AgentModelRequest } | null;
}

/** Lists the registered providers, each as the `ModelProvider` of `crates/base/src/protocol`. */
export function modelProviders(): object[] {
  const ids = new Set([...registeredProviderIds(), ...registeredHandlerIds()]);
  return Array.from(ids, (id) => {
    const { defaultModelId, env } = getProviderCollectionSync(id)?.provider ?? {};
    return {
      id: String(id),
      defaultModelId: String(defaultModelId ?? ""),
      env: [env ?? []].flat().map(String),
    };
  });
}

export class ProvidedReply {
  #controller: AbortController | undefined;
  #events: AsyncIterator<AgentModelEvent> | undefined;

  /** Gives the reply's next event, or `undefined` at its end. */
  async next({ start }: ModelCall, signal: AbortSignal): Promise<AgentModelEvent | undefined> {
    if (start) {
      this.#controller?.abort();
      this.#controller = new AbortController();
    }
    const controller = this.#controller;
    signal.addEventListener("abort", () => controller?.abort(signal.reason));
    if (start) {
      const request = { ...start.request, signal: controller?.signal };
      const events = await createAgentModel(start.choice).stream(request);
      if (controller?.signal.aborted) return undefined;
      this.#events = events[Symbol.asyncIterator]();
    }
    return (await this.#events?.next())?.value;
  }
}
