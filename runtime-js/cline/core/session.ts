// One session: its turns, one at a time, and its record.

import { newMessage } from "../agents/messages.ts";
import type { AgentRuntime } from "../agents/runtime.ts";
import type { AgentEvent } from "../agents/types.ts";
import { safeJsonStringify } from "../internal/text.ts";
import type { AgentMessage } from "../model-types.ts";
import { formatUserInputBlock } from "../shared/user-input.ts";
import { buildAgent, type ResolvedConfig } from "./agent.ts";
import { briefUsage, EventTranslator } from "./events.ts";
import { pathsOf, saveMessages, saveRecord } from "./history.ts";
import { promptMessage, toStored } from "./transcript.ts";
import type {
  CoreEvent,
  CoreOptions,
  Prompt,
  SessionRecord,
  StartInput,
  StoredMessage,
  TurnResult,
} from "./types.ts";

export class SessionNotFoundError extends Error {
  override readonly name = "SessionNotFoundError";
  readonly code = "session_not_found";
  readonly sessionId: string | undefined;

  constructor(
    sessionId?: string,
    message = `session not found${sessionId ? `: ${sessionId}` : ""}`,
  ) {
    super(message);
    this.sessionId = sessionId;
  }
}

export function isSessionNotFoundError(error: unknown): boolean {
  return Object(error).code === "session_not_found";
}

const ENDINGS = { completed: "completed", aborted: "cancelled", error: "failed" } as const;

export class Session {
  readonly record: SessionRecord;
  readonly #config: ResolvedConfig;
  readonly #publish: (event: CoreEvent) => void;
  /** Prompts that the agent takes before its next request. */
  readonly #steering: Prompt[] = [];
  /** Errors are stored among the messages, but are not part of the agent's history. */
  readonly #errorMessages: { before: number; note: AgentMessage }[] = [];
  #agent!: AgentRuntime;
  #lastEnding: SessionRecord["status"] = "completed";
  #lastTurn: Promise<unknown> = Promise.resolve();
  /** This aborts the running turn and those that wait. It is replaced after each abort. */
  #turns = new AbortController();
  #stopped = false;

  static async open(
    core: CoreOptions,
    input: StartInput,
    config: ResolvedConfig,
    publish: (event: CoreEvent) => void,
  ): Promise<Session> {
    const session = new Session(input, config, publish);
    session.#agent = await buildAgent(core, input, config, {
      takeSteering: () => session.#steering.shift()?.prompt,
      waitFor: (answer) => {
        session.#setStatus("pending");
        return Promise.try(answer).finally(() => session.#setStatus("running"));
      },
    });
    session.#saveMessages(session.#agent.snapshot().messages);
    if (!input.prompt) session.#setStatus("idle");
    return session;
  }

  private constructor(
    input: StartInput,
    config: ResolvedConfig,
    publish: (event: CoreEvent) => void,
  ) {
    const { sessionId, providerId, modelId, cwd, workspaceRoot, enableTools } = config;
    const now = new Date().toISOString();
    this.#config = config;
    this.#publish = publish;
    this.record = {
      sessionId,
      source: input.source ?? "core",
      pid: process.pid,
      status: "idle",
      startedAt: now,
      updatedAt: now,
      endedAt: null,
      exitCode: null,
      interactive: input.interactive === true,
      provider: providerId,
      model: modelId,
      cwd,
      workspaceRoot,
      enableTools: enableTools !== false,
      enableSpawn: false,
      enableTeams: false,
      isSubagent: false,
      prompt: input.prompt || undefined,
      metadata: { ...input.sessionMetadata },
      messagesPath: pathsOf(sessionId).messagesPath,
    };
  }

  /** Runs a turn after the earlier ones. Gives `undefined` if it is aborted while it waits. */
  send(prompt: Prompt): Promise<TurnResult | undefined> {
    const { signal } = this.#turns;
    const turn = this.#lastTurn.then(() =>
      signal.aborted ? undefined : this.#run(prompt, signal),
    );
    this.#lastTurn = turn.catch(() => {});
    return turn;
  }

  /**
   * Steers the running turn. Returns false if there is none, or if the prompt has images or files.
   */
  steer(prompt: Prompt): boolean {
    if (this.record.status !== "running") return false;
    if (prompt.userImages?.length || prompt.userFiles?.length) return false;
    this.#steering.push(prompt);
    this.#agent.notifyPendingUserMessage();
    return true;
  }

  abort(reason?: unknown): void {
    this.#steering.length = 0;
    this.#agent.abort(reason);
    this.#turns.abort(reason);
    this.#turns = new AbortController();
  }

  /**
   * Saves the record at once, since the process may be ending. Resolves when the last turn has
   * ended.
   */
  stop(reason: string): Promise<unknown> {
    const { endedAt, status } = this.record;
    this.abort(reason);
    if (endedAt === null) this.#end(status === "idle" ? this.#lastEnding : "cancelled", reason);
    this.#stopped = true;
    return this.#lastTurn;
  }

  async #run(prompt: Prompt, signal: AbortSignal): Promise<TurnResult> {
    const [agent, config] = [this.#agent, this.#config];
    const mode = prompt.mode ?? config.mode;
    const message = promptMessage({ ...prompt, mode }, config.cwd);
    this.record.prompt ??= formatUserInputBlock(prompt.prompt, mode);
    this.#setStatus("running");

    const [translator, startedAt] = [new EventTranslator(), new Date()];
    const leave = agent.subscribe((event) => {
      // The agent ignores an abort that comes before its run has begun.
      if (signal.aborted) agent.abort(signal.reason);
      this.#relay(event, translator);
    });
    const run = await agent
      .run(message)
      .catch((error) => {
        this.#conclude("error");
        throw error;
      })
      .finally(leave);

    const model = { id: config.modelId, provider: config.providerId };
    const text = run.error?.message ?? run.outputText;
    if (run.error) {
      const metadata = { displayOnly: true, displayRole: "error" };
      const note = newMessage("assistant", [{ type: "text", text }], metadata);
      this.#errorMessages.push({
        before: run.messages.length,
        note: { ...note, modelInfo: model },
      });
      this.#saveMessages(run.messages);
    }
    const finishReason = run.status === "failed" ? "error" : run.status;
    this.#conclude(finishReason);
    // Steering that came after the last request is a turn of its own.
    for (const late of this.#steering.splice(0)) this.send(late).catch(() => {});

    const endedAt = new Date();
    return {
      text,
      finishReason,
      usage: briefUsage(run.usage),
      messages: this.#stored(run.messages),
      toolCalls: translator.toolCalls,
      iterations: run.iterations,
      model,
      startedAt,
      endedAt,
      durationMs: endedAt.getTime() - startedAt.getTime(),
    };
  }

  #relay(event: AgentEvent, translator: EventTranslator): void {
    const { agentId, conversationId, parentAgentId, messages } = event.snapshot;
    if (event.type === "message-added") this.#saveMessages(messages);
    for (const fields of translator.translate(event)) {
      const told = { ...fields, agentId, conversationId, parentAgentId };
      this.#announce("agent_event", { event: told, teamRole: "lead" });
      const { error } = Object(fields);
      const readable = error instanceof Error && {
        error: { name: error.name, message: error.message },
      };
      const chunk = safeJsonStringify({ ...told, ...readable });
      this.#announce("chunk", { stream: "agent", chunk, ts: Date.now() });
    }
  }

  #saveMessages(messages: readonly AgentMessage[]): void {
    saveMessages(this.record.sessionId, this.#stored(messages));
  }

  #stored(messages: readonly AgentMessage[]): StoredMessage[] {
    const all = [...messages];
    for (const { before, note } of this.#errorMessages.toReversed()) all.splice(before, 0, note);
    return toStored(all);
  }

  #conclude(reason: TurnResult["finishReason"]): void {
    if (this.#stopped) return;
    this.#lastEnding = ENDINGS[reason];
    if (this.record.interactive) this.#setStatus("idle");
    else this.#end(ENDINGS[reason], reason);
  }

  #end(status: SessionRecord["status"], reason: string): void {
    this.#setStatus(status);
    this.#announce("ended", { reason, ts: Date.now() });
  }

  #setStatus(status: SessionRecord["status"]): void {
    if (this.#stopped) return;
    const updatedAt = new Date().toISOString();
    const isOver = Object.values<string>(ENDINGS).includes(status);
    const exitCode = isOver ? Number(status === "failed") : null;
    Object.assign(this.record, { status, updatedAt, endedAt: isOver ? updatedAt : null, exitCode });
    saveRecord(this.record);
    this.#announce("status", { status });
  }

  #announce(type: CoreEvent["type"], fields: object): void {
    this.#publish({ type, payload: { sessionId: this.record.sessionId, ...fields } });
  }
}
