// Sets plugins up in the caller's own isolate and collects what they register. `ClineCore` and plugin
// authors' tests use it; the plugin host does not.

import type {
  AgentPlugin,
  AgentTool,
  AutomationEventType,
  Capability,
  McpServer,
  MessageBuilder,
  PluginApi,
  PluginCommand,
  PluginProvider,
  PluginRule,
  SetupContext,
} from "../types.ts";
import { normalizeAutomationEventType } from "./automation.ts";
import { manifestFaults } from "./manifest.ts";

interface Contributions {
  tools: AgentTool[];
  commands: PluginCommand[];
  rules: PluginRule[];
  /** This name is singular in Cline too. */
  messageBuilder: MessageBuilder[];
  providers: PluginProvider[];
  automationEventTypes: AutomationEventType[];
  mcpServers: McpServer[];
}

interface RegistryOptions {
  extensions?: AgentPlugin[];
  setupContext?: SetupContext;
}

interface SetupOptions {
  /** Keep what the other plugins registered when one throws. The first error is still thrown. */
  tolerateSetupErrors?: boolean;
}

export function createContributionRegistry(options?: RegistryOptions): ContributionRegistry {
  return new ContributionRegistry(options);
}

/** Each step runs once, and runs the checks that come before it if the caller has not. */
export class ContributionRegistry {
  readonly #source: AgentPlugin[];
  readonly #context: SetupContext;
  #plugins: AgentPlugin[] = [];
  /** One entry for each plugin whose `setup` succeeded. */
  #registered: Contributions[] = [];
  #phase: "new" | "resolved" | "validated" | "set-up" | "active" = "new";

  constructor({ extensions, setupContext }: RegistryOptions = {}) {
    this.#source = extensions ?? [];
    this.#context = setupContext ?? {};
  }

  async initialize(options?: SetupOptions): Promise<void> {
    try {
      await this.setup(options);
    } finally {
      if (this.#phase === "set-up") this.activate();
    }
  }

  resolve(): void {
    if (this.#phase !== "new") return;
    this.#plugins = [...this.#source];
    this.#phase = "resolved";
  }

  validate(): void {
    this.resolve();
    if (this.#phase !== "resolved") return;
    for (const { name, manifest, hooks } of this.#plugins) {
      // As in Cline, this is stricter than loading a file: even `hooks: {}` needs the capability.
      const [fault] = manifestFaults(manifest, hooks !== undefined);
      if (fault) throw new Error(`plugin "${name}": ${fault.message}; ${fault.help}`);
    }
    this.#phase = "validated";
  }

  async setup({ tolerateSetupErrors }: SetupOptions = {}): Promise<void> {
    this.validate();
    if (this.#phase !== "validated") return;
    const registered: Contributions[] = [];
    const errors: unknown[] = [];
    for (const plugin of this.#plugins) {
      if (plugin.disabled) continue;
      try {
        registered.push(await setUp(plugin, this.#context));
      } catch (error) {
        if (!tolerateSetupErrors) throw error;
        errors.push(error);
      }
    }
    this.#registered = registered;
    this.#phase = "set-up";
    if (errors.length > 0) throw errors[0];
  }

  activate(): void {
    this.validate();
    if (this.#phase === "validated") throw new Error("await setup() before calling activate()");
    this.#phase = "active";
  }

  isActivated(): boolean {
    return this.#phase === "active";
  }

  getValidatedExtensions(): AgentPlugin[] {
    this.validate();
    return [...this.#plugins];
  }

  getRegistrySnapshot(): Contributions {
    return merge(this.#registered);
  }

  getRegisteredTools(): AgentTool[] {
    return merge(this.#registered).tools;
  }

  getRegisteredRules(): PluginRule[] {
    return merge(this.#registered).rules;
  }

  getRegisteredAutomationEventTypes(): AutomationEventType[] {
    return merge(this.#registered).automationEventTypes;
  }

  getRegisteredMcpServers(): McpServer[] {
    return merge(this.#registered).mcpServers;
  }
}

async function setUp(plugin: AgentPlugin, context: SetupContext): Promise<Contributions> {
  const { name, manifest } = plugin;
  const own = merge([]);
  const has = (capability: Capability) => manifest.capabilities.includes(capability);
  const demand = (capability: Capability, method: keyof PluginApi) => {
    if (has(capability)) return;
    throw new Error(
      `plugin "${name}": ${method} needs the "${capability}" capability; ` +
        "add it to `manifest.capabilities`",
    );
  };

  // Cline enforces a capability for three of the seven calls only.
  const api: PluginApi = {
    registerTool: (tool) => own.tools.push(tool),
    registerCommand: (command) => own.commands.push(command),
    registerMessageBuilder: (builder) => own.messageBuilder.push(builder),
    registerProvider: (provider) => own.providers.push(provider),
    registerRule(rule) {
      demand("rules", "registerRule");
      own.rules.push(rule);
    },
    registerAutomationEventType(eventType) {
      demand("automationEvents", "registerAutomationEventType");
      own.automationEventTypes.push(normalizeAutomationEventType(eventType));
    },
    registerMcpServer(server) {
      demand("mcp", "registerMcpServer");
      const metadata = { ...server.metadata, source: "plugin", plugin: name };
      own.mcpServers.push({ ...server, metadata });
    },
  };
  const ownContext = has("automationEvents") ? context : { ...context, automation: undefined };
  await plugin.setup?.(api, ownContext);
  // Returning a copy drops whatever the plugin registers from now on.
  return merge([own]);
}

function merge(all: Contributions[]): Contributions {
  return {
    tools: all.flatMap((own) => own.tools),
    commands: all.flatMap((own) => own.commands),
    rules: all.flatMap((own) => own.rules),
    messageBuilder: all.flatMap((own) => own.messageBuilder),
    providers: all.flatMap((own) => own.providers),
    automationEventTypes: all.flatMap((own) => own.automationEventTypes),
    mcpServers: all.flatMap((own) => own.mcpServers),
  };
}
