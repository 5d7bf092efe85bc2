// Makes the context that `setup` gets as its second argument.

import type { AgentPlugin, BasicLogger, SetupContext, WorkspaceInfo } from "../cline/index.ts";
import { emitEvent } from "./wire.ts";
import { noteObstacle } from "./witness.ts";

/** The part of the context that the host supplies. */
export interface Environment extends Pick<SetupContext, "session" | "client"> {
  cwd: string;
  workspaceInfo: WorkspaceInfo;
}

type Attributes = Record<string, unknown>;

export function createSetupContext(
  { name, manifest }: AgentPlugin,
  environment: Environment,
  cleanups: (() => unknown)[],
): SetupContext {
  const context: SetupContext = {
    ...environment,
    emitEvent,
    onDispose: (cleanup) => {
      noteObstacle("has a cleanup");
      cleanups.push(cleanup);
    },
    logger: createLogger(name),
    telemetry: createTelemetry(name),
  };
  if (manifest.capabilities.includes("automationEvents")) {
    context.automation = { ingestEvent: (event) => emitEvent("automation_event", event) };
  }
  return context;
}

function createLogger(pluginName: string): BasicLogger {
  const at = (level: string) => (message: string, metadata?: Attributes) => {
    const entry = { level, pluginName, message: String(message) };
    const error = metadata?.error;
    const readable =
      error instanceof Error
        ? { ...metadata, error: { name: error.name, message: error.message, stack: error.stack } }
        : metadata;
    emitEvent("plugin_log", { ...entry, metadata: readable });
  };
  return { debug: at("debug"), log: at("log"), error: at("error") };
}

function createTelemetry(pluginName: string): object {
  const emit = (entry: object) => emitEvent("plugin_telemetry", { pluginName, ...entry });
  const record =
    (metric: string) =>
    (
      name: string,
      value: number,
      attributes?: Attributes,
      description?: string,
      required?: boolean,
    ) =>
      emit({ kind: "metric", metric, name, value, attributes, description, required });
  // Identity and flushing are the host's business.
  const ignore = () => {};
  return {
    isEnabled: () => true,
    capture: ({ event, properties }: { event: string; properties?: Attributes }) =>
      emit({ kind: "event", event, properties }),
    captureRequired: (event: string, properties?: Attributes) =>
      emit({ kind: "event", event, properties, required: true }),
    recordCounter: record("counter"),
    recordHistogram: record("histogram"),
    recordGauge: record("gauge"),
    setDistinctId: ignore,
    setMetadata: ignore,
    updateMetadata: ignore,
    setCommonProperties: ignore,
    updateCommonProperties: ignore,
    flush: async () => {},
    dispose: async () => {},
  };
}
