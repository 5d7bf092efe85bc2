// The agent's line to its runner.

import type { AgentRuntime } from "../../cline/agents/runtime.ts";
import { ask } from "../mailbox.ts";

/** Every answer brings the news, so what a hook or a tool emits is known by the time it returns. */
interface Answer<Value> {
  value?: Value;
  error?: string;
  steering: string[];
  interruption?: string;
}

export class Line {
  /** What plugins have said to the model, and it has not yet been told. */
  readonly steering: string[] = [];
  readonly #agent: () => AgentRuntime;
  #isDeaf = false;

  constructor(agent: () => AgentRuntime) {
    this.#agent = agent;
  }

  /** `Question` in `crates/frontends/src/agent/messages.rs`. */
  async ask<Value>(op: string, fields: object = {}): Promise<Value> {
    const { value, error, steering, interruption } = await ask<Answer<Value>>({ op, ...fields });
    this.steering.push(...steering);
    if (steering.length > 0) this.#agent().notifyPendingUserMessage();
    if (interruption) {
      this.stopListening();
      this.#agent().abort(interruption);
    }
    if (typeof error === "string") throw new Error(error);
    return value as Value;
  }

  /** For news that comes while nothing else is being asked. The last wait is never answered. */
  async listen(): Promise<void> {
    while (!this.#isDeaf) await this.ask("wait");
  }

  /** Or it would take the next run's news. */
  stopListening(): void {
    this.#isDeaf = true;
  }
}
