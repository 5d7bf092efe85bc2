// Gets a usable reply out of a model that errs, overflows or stops in mid-sentence.

import { sleep } from "../internal/sleep.ts";
import { ContextWindowOverflowError } from "./errors.ts";
import { injectedMessage, toolCallsOf } from "./messages.ts";
import { askModel, type Reply, recordReply } from "./reply.ts";
import { prepareRequest } from "./request.ts";
import type { RunState } from "./state.ts";

const RETRY_DELAYS_MS = [1000, 2000, 4000];
const MAX_BREVITY_REMINDERS = 3;

const BE_BRIEF =
  "That reply ran into the limit on output and was truncated. Say less at once, and spread long " +
  "content over several tool calls.";
const CARRY_ON = "That reply broke off for no known reason. Carry on from the same point.";

/** Each remedy is tried a limited number of times, so that no run goes on for ever. */
export class Recovery {
  readonly #run: RunState;
  #compactedForOverflow = false;
  #compactedForTruncation = false;
  #brevityReminders = 0;

  constructor(run: RunState) {
    this.#run = run;
  }

  /** Gets this turn's reply, without adding it to the history. */
  async reply(): Promise<Reply> {
    const { conversation } = this.#run;
    const attempt = () => {
      conversation.failure = undefined;
      return this.#retrying(() => this.#compacting());
    };
    const reply = await attempt();
    if (reply.reason !== "unknown" || callsTools(reply) || reply.hadEffects) return reply;
    await recordReply(this.#run, reply);
    await conversation.add(injectedMessage(CARRY_ON, { displayRole: "system" }));
    return attempt();
  }

  /** Throws once the model has ignored enough reminders in a row. */
  async askForBrevity(): Promise<void> {
    if (this.#brevityReminders === MAX_BREVITY_REMINDERS) {
      throw new Error("The model's replies keep running into its limit on output");
    }
    const attempt = ++this.#brevityReminders;
    await this.#notify("max_tokens_recovery", "The reply was truncated; asking for a shorter one", {
      attempt,
      maxRetries: MAX_BREVITY_REMINDERS,
    });
    await this.#run.conversation.add(injectedMessage(BE_BRIEF));
  }

  noteProgress(): void {
    this.#brevityReminders = 0;
  }

  async #retrying(ask: () => Promise<Reply>): Promise<Reply> {
    const { conversation, abort } = this.#run;
    for (const [index, delayMs] of RETRY_DELAYS_MS.entries()) {
      const reply = await ask();
      const { failure } = conversation;
      const transient =
        reply.reason === "error" && failure?.retryable && failure.kind === "unknown";
      // Text that was streamed cannot be taken back.
      const showed = reply.message.content.some((part) => part.type !== "reasoning");
      if (!transient || showed || reply.hadEffects) return reply;

      conversation.failure = undefined;
      const notice = `The provider failed; trying again in ${delayMs / 1000} s`;
      await this.#notify("provider_error_retry", notice, {
        attempt: index + 1,
        maxRetries: RETRY_DELAYS_MS.length,
        delayMs,
        providerError: failure.message,
      });
      await sleep(delayMs, abort.signal);
    }
    return ask();
  }

  async #compacting(): Promise<Reply> {
    const run = this.#run;
    const reply = await askModel(run, () => prepareRequest(run));
    if (callsTools(reply)) return reply;
    if (this.#overflowed(reply) && !this.#compactedForOverflow) return this.#afterOverflow();
    const truncated = reply.reason === "max-tokens" && !reply.hadEffects;
    const mayCompact = run.options.prepareTurn && !this.#compactedForTruncation;
    return truncated && mayCompact ? this.#afterTruncation(reply) : reply;
  }

  #overflowed(reply: Reply): boolean {
    const { failure } = this.#run.conversation;
    return reply.reason === "error" && failure?.kind === "context_window_exceeded";
  }

  async #afterOverflow(): Promise<Reply> {
    const run = this.#run;
    this.#compactedForOverflow = true;
    const providerError = run.conversation.failure?.message;
    const remedy = "start a new conversation, or choose a larger model";
    if (!run.options.prepareTurn) {
      throw new ContextWindowOverflowError(`and nothing compacts it; ${remedy}`, providerError);
    }
    const notice = "The request was too large; compacting the conversation";
    await this.#notify("context_overflow_recovery", notice, { providerError });
    const reply = await askModel(run, () => prepareRequest(run, true));
    if (!this.#overflowed(reply)) return reply;
    const again = run.conversation.failure?.message;
    throw new ContextWindowOverflowError(`even compacted; ${remedy}`, again);
  }

  /** A local server truncates a reply to the room left in the context, and compacting makes room. */
  async #afterTruncation(truncated: Reply): Promise<Reply> {
    const run = this.#run;
    const kind = "max_tokens_compaction";
    this.#compactedForTruncation = true;
    let reply: Reply;
    try {
      await this.#notify(kind, "The reply was truncated; compacting the conversation");
      const request = await prepareRequest(run, true);
      reply = await this.#retrying(() => askModel(run, () => request));
    } catch (error) {
      if (error instanceof ContextWindowOverflowError) {
        await this.#notify(kind, "Nothing could be compacted", { phase: "failed" });
        return truncated;
      }
      await recordReply(run, truncated);
      throw error;
    }

    const empty = reply.message.content.length === 0 && !reply.hadEffects;
    const broke = reply.reason === "error" && !callsTools(reply);
    if (!broke && reply.reason !== "aborted") return empty ? truncated : reply;
    // The run ends here, and half an answer is better than none.
    await recordReply(run, truncated);
    if (broke && !empty) await recordReply(run, reply);
    throw run.failed(broke ? "Model stream failed" : "Run aborted");
  }

  #notify(kind: string, message: string, details?: object): Promise<void> {
    const { conversation } = this.#run;
    const { iteration } = conversation;
    const metadata = { kind, reason: kind, phase: "started", iteration, ...details };
    return conversation.emit({ type: "status-notice", message, metadata });
  }
}

function callsTools(reply: Reply): boolean {
  return toolCallsOf(reply.message).length > 0;
}
