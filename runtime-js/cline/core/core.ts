// `ClineCore`, with the local backend: sessions that run inside the plugin's own process.

import { NotProvidedError, notProvided } from "../internal/not-provided.ts";
import { describe } from "../internal/values.ts";
import { createSessionId } from "../shared/helpers.ts";
import type { ResolvedConfig } from "./agent.ts";
import { loadMessages, loadRecord, loadRecords, pathsOf, remove } from "./history.ts";
import { Session, SessionNotFoundError } from "./session.ts";
import type {
  CoreEvent,
  CoreOptions,
  Prompt,
  SessionRecord,
  StartInput,
  StoredMessage,
  TurnResult,
} from "./types.ts";

const MODULE = "@cline/core";
const ABSENT = {
  object: "automation featureFlags pendingPrompts pluginCommands settings",
  function:
    "callMcpAppTool compareCheckpoint getAccumulatedUsage hasSessionSubscription ingestHookEvent " +
    "listHistory readDisplayMessages readLiveMessages readMcpAppResource readSessionCompactionState " +
    "resolveMcpAppTool restore update updateSessionCompactionState updateSessionConnection " +
    "updateSessionModel",
};

/** The methods are bound, as Cline's are. */
export class ClineCore {
  readonly clientName: string | undefined;
  readonly #options: CoreOptions;
  readonly #sessions = new Map<string, Session>();
  readonly #listeners = new Set<(event: CoreEvent) => void>();

  private constructor(options: CoreOptions) {
    this.clientName = options.clientName;
    this.#options = options;
    for (const [kind, names] of Object.entries(ABSENT)) {
      for (const name of names.split(" ")) {
        Object.defineProperty(this, name, {
          value: notProvided(MODULE, `ClineCore.${name}`, kind),
        });
      }
    }
  }

  static async create(options: CoreOptions = {}): Promise<ClineCore> {
    const { backendMode = "auto" } = options;
    if (backendMode !== "auto" && backendMode !== "local") {
      throw new NotProvidedError(MODULE, `backendMode: ${describe(backendMode)}`);
    }
    return new ClineCore(options);
  }

  start = async (input: StartInput) => {
    const config = resolveConfig(input);
    const { sessionId } = config;
    const paths = pathsOf(sessionId);
    await this.#close(sessionId, "stopped");
    const session = await Session.open(this.#options, input, config, this.#announce);
    if (this.#sessions.set(sessionId, session).size === 1) process.once("exit", this.dispose);

    const { prompt, userImages, userFiles } = input;
    const result = prompt ? await session.send({ prompt, userImages, userFiles }) : undefined;
    return { sessionId, manifest: manifestOf(session.record), ...paths, result };
  };

  /** With a `delivery`, this returns `undefined` without waiting for the turn. */
  send = async (
    input: Prompt & { sessionId: string; delivery?: "queue" | "steer" },
  ): Promise<TurnResult | undefined> => {
    const session = this.#sessions.get(input.sessionId);
    if (!session) throw new SessionNotFoundError(input.sessionId);
    if (typeof input.prompt !== "string") {
      throw new TypeError(`a \`prompt\` is a string, and not ${describe(input.prompt)}`);
    }
    if (!input.delivery) return session.send(input);
    if (input.delivery === "steer" && session.steer(input)) return undefined;
    session.send(input).catch((error) => this.#options.logger?.error?.("A turn failed", { error }));
    return undefined;
  };

  get = async (sessionId: string): Promise<SessionRecord | undefined> => loadRecord(sessionId);

  list = async (limit = 200): Promise<SessionRecord[]> => loadRecords().slice(0, limit);

  readMessages = async (sessionId: string): Promise<StoredMessage[]> => loadMessages(sessionId);

  abort = async (sessionId: string, reason?: unknown): Promise<void> => {
    this.#sessions.get(sessionId)?.abort(reason);
  };

  stop = async (sessionId: string): Promise<void> => {
    void this.#close(sessionId, "stopped");
  };

  delete = async (sessionId: string): Promise<boolean> => {
    // The session must end first, or its last turn would write the history again.
    await this.#close(sessionId, "stopped");
    return remove(sessionId);
  };

  dispose = async (): Promise<void> => {
    for (const sessionId of this.#sessions.keys()) void this.#close(sessionId, "disposed");
  };

  subscribe(listener: (event: CoreEvent) => void, only?: { sessionId?: string }): () => void {
    const filtered = (event: CoreEvent) => {
      if (!only?.sessionId || only.sessionId === event.payload.sessionId) listener(event);
    };
    this.#listeners.add(filtered);
    return () => void this.#listeners.delete(filtered);
  }

  #close(sessionId: string, reason: string): Promise<unknown> | undefined {
    const session = this.#sessions.get(sessionId);
    this.#sessions.delete(sessionId);
    if (session && this.#sessions.size === 0) process.off("exit", this.dispose);
    return session?.stop(reason);
  }

  #announce = (event: CoreEvent): void => {
    for (const listener of this.#listeners) {
      try {
        listener(event);
      } catch (error) {
        this.#options.logger?.error?.("A subscriber threw", { error });
      }
    }
  };
}

function resolveConfig(input: StartInput): ResolvedConfig {
  const config = { ...input.config, ...input.localRuntime };
  for (const key of ["providerId", "modelId"] as const) {
    if (typeof config[key] !== "string") {
      throw new TypeError(`\`config.${key}\` is a string, and not ${describe(config[key])}`);
    }
  }
  // Cline ignores `pluginPaths` in `config`, so only this one is refused.
  if (input.localRuntime?.pluginPaths?.length) throw new NotProvidedError(MODULE, "pluginPaths");
  const { resolve } = process.getBuiltinModule("node:path");
  const cwd = resolve(config.cwd || config.workspaceRoot || ".");
  const sessionId = config.sessionId?.trim() || createSessionId();
  return { ...config, sessionId, cwd, workspaceRoot: config.workspaceRoot || cwd };
}

/** Converts the record to the manifest's form, which has snake-case keys. */
function manifestOf({ isSubagent: _, updatedAt: __, ...record }: SessionRecord): object {
  const fields = Object.entries(record).filter(([, value]) => value !== null);
  const snake = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return { version: 1, ...Object.fromEntries(fields.map(([name, value]) => [snake(name), value])) };
}
