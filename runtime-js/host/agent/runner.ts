// The agent's connection to the Rust code that runs it.

import type { AgentRuntime } from "../../cline/agents/runtime.ts";
import { ask } from "../mailbox.ts";

/** Every answer carries new steering, so the agent has it as soon as a hook or a tool returns. */
interface Answer<Value> {
  value?: Value;
  error?: string;
  steering: string[];
  interruption?: string;
}

export class Runner {
  /** Messages from plugins that the model has not been given yet. */
  readonly steering: string[] = [];
  readonly #agent: () => AgentRuntime;
  #hasStoppedListening = false;

  constructor(agent: () => AgentRuntime) {
    this.#agent = agent;
  }

  /** Sends a `Question` of `crates/frontends/src/agent/messages.rs`. */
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

  /** Waits for steering and interruptions between questions. The last wait is never answered. */
  async listen(): Promise<void> {
    while (!this.#hasStoppedListening) await this.ask("wait");
  }

  /** A finished run must stop listening, or it would take the next run's steering. */
  stopListening(): void {
    this.#hasStoppedListening = true;
  }
}
