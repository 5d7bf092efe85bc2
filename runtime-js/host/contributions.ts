// Makes the API that `setup` gets as its first argument, and keeps what the plugin registers.

import {
  type AgentPlugin,
  type AgentTool,
  type AutomationEventType,
  type Capability,
  type McpServer,
  type MessageBuilder,
  normalizeAutomationEventType,
  type PluginApi,
  type PluginCommand,
  type PluginProvider,
  type PluginRule,
  type ToolSchema,
  toolSchema,
} from "../cline/index.ts";
import { modelProviders } from "./provider.ts";

interface RegisteredTool {
  tool: AgentTool;
  schema: ToolSchema;
}

export class Contributions {
  readonly #plugin: AgentPlugin;
  readonly #tools: RegisteredTool[] = [];
  readonly #commands: PluginCommand[] = [];
  readonly #rules: PluginRule[] = [];
  readonly #builders: MessageBuilder[] = [];
  readonly #providers: PluginProvider[] = [];
  readonly #eventTypes: AutomationEventType[] = [];
  readonly #servers: McpServer[] = [];
  #sealed = false;

  constructor(plugin: AgentPlugin) {
    this.#plugin = plugin;
  }

  readonly api: PluginApi = {
    registerTool: this.#register("registerTool", "name", this.#tools, (tool: AgentTool) => ({
      tool,
      schema: toolSchema(tool.inputSchema),
    })),
    registerCommand: this.#register("registerCommand", "name", this.#commands),
    registerRule: this.#register("registerRule", undefined, this.#rules),
    registerMessageBuilder: this.#register("registerMessageBuilder", undefined, this.#builders),
    registerProvider: this.#register("registerProvider", undefined, this.#providers),
    registerAutomationEventType: this.#register(
      "registerAutomationEventType",
      undefined,
      this.#eventTypes,
      normalizeAutomationEventType,
    ),
    registerMcpServer: this.#register("registerMcpServer", undefined, this.#servers),
  };

  /** Ends registration, and describes what there is: `Contributions` in `crates/base/src/protocol`. */
  seal(): object {
    this.#sealed = true;
    // Cline lets a plugin make the other calls without their capabilities, and plugins rely on
    // that.
    this.#requireCapability("rules", "registerRule", this.#rules);
    this.#requireCapability("automationEvents", "registerAutomationEventType", this.#eventTypes);
    this.#requireCapability("mcp", "registerMcpServer", this.#servers);

    const hooks = Object.entries(this.#plugin.hooks ?? {});
    return {
      hooks: hooks.filter(([, hook]) => typeof hook === "function").map(([name]) => name),
      tools: this.#tools.map(({ tool, schema }) => ({
        definition: {
          ...tool,
          name: tool.name,
          description: tool.description ?? "",
          inputSchema: schema.json,
        },
        parsesInput: schema.parse !== undefined,
      })),
      commands: this.#commands.map(({ name, description }) => ({
        name,
        description: text(description),
      })),
      rules: this.#rules.map(({ id, content, source, whenToolAvailable }) => ({
        id: text(id),
        source: text(source),
        whenToolAvailable: text(whenToolAvailable),
        content: typeof content === "function" ? undefined : (text(content) ?? ""),
      })),
      messageBuilders: this.#builders.map(({ name }) => ({ name: text(name) })),
      providers: this.#providers.map(({ name, description, metadata = {} }) => ({
        name,
        description,
        metadata,
      })),
      modelProviders: modelProviders(),
      automationEventTypes: this.#eventTypes,
      mcpServers: this.#servers.map((server) => ({
        ...server,
        metadata: { ...server.metadata, source: "plugin", plugin: this.#plugin.name },
      })),
    };
  }

  tool(name: string): RegisteredTool {
    return registered(this.#tools.findLast(({ tool }) => tool.name === name));
  }

  command(name: string): PluginCommand {
    return registered(this.#commands.find((command) => command.name === name));
  }

  rule(index: number): PluginRule {
    return registered(this.#rules[index]);
  }

  messageBuilder(index: number): MessageBuilder {
    return registered(this.#builders[index]);
  }

  /** Makes one of the API's functions. `key` is a field that has to be a string. */
  #register<Given extends object, Kept = Given>(
    method: string,
    key: keyof Given | undefined,
    list: Kept[],
    prepare = (given: Given) => given as unknown as Kept,
  ): (given: Given) => void {
    return (given) => {
      if (typeof given !== "object" || given === null) {
        throw new TypeError(`${method} takes an object`);
      }
      if (key && typeof given[key] !== "string") {
        throw new TypeError(`${method} takes an object whose \`${String(key)}\` is a string`);
      }
      if (!this.#sealed) list.push(prepare(given));
    };
  }

  #requireCapability(capability: Capability, method: string, list: unknown[]): void {
    if (list.length === 0 || this.#plugin.manifest.capabilities.includes(capability)) return;
    throw new Error(
      `${method} needs the "${capability}" capability; add it to \`manifest.capabilities\``,
    );
  }
}

function registered<Item>(item: Item | undefined): Item {
  if (item === undefined) throw new Error("the plugin did not register it again after a restart");
  return item;
}

function text(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}
