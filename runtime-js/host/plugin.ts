// One plugin's life: load, setup, calls, dispose. Each public method is a call in the protocol.

import { internals } from "ext:core/mod.js";
import { op_clinch_save_bytecode } from "ext:core/ops";
import {
  type AgentPlugin,
  checkManifest,
  describeIssues,
  type HookName,
  normalizePluginManifest,
} from "../cline/index.ts";
import { createSetupContext, type Environment } from "./context.ts";
import { Contributions } from "./contributions.ts";
import { CallError, messageOf } from "./failure.ts";
import { reviveHookPayload } from "./hooks.ts";
import { importPlugin, type LoadParams, selectExport } from "./import.ts";
import { adapt } from "./package/adapter.ts";
import type { Package } from "./package/types.ts";
import { type ModelCall, ProvidedReply } from "./provider.ts";
import type { Rig, RigOptions } from "./testing/rig/index.ts";
import { toolContext } from "./tool-context.ts";
import type { CallContext } from "./wire.ts";

interface PluginParams extends LoadParams {
  environment: Environment & { rig?: RigOptions };
  variables: Record<string, string>;
  package: Package | null;
}

export class HostedPlugin {
  readonly #rig: Rig;
  #environment!: Environment;
  #plugin!: AgentPlugin;
  #contributions!: Contributions;
  #history: unknown[] = [];
  #wasCalled = false;
  readonly #reply = new ProvidedReply();
  readonly #cleanups: (() => unknown)[] = [];

  constructor(rig: Rig) {
    this.#rig = rig;
  }

  async load(params: PluginParams): Promise<object> {
    const { rig, ...environment } = params.environment;
    this.#environment = environment;
    for (const [name, value] of Object.entries(params.variables)) process.env[name] = value;
    if (rig) this.#rig.fit(rig);
    const found = params.package
      ? adapt(params.package, environment)
      : selectExport((await this.#rig.importing(() => importPlugin(params))).namespace);
    checkManifest(found);
    const plugin = params.package ? found : this.#rig.wrap(found);
    this.#plugin = plugin;
    const { capabilities, providerIds, modelIds } = normalizePluginManifest(plugin.manifest);
    return { name: plugin.name, capabilities, providerIds, modelIds };
  }

  async setup(): Promise<object> {
    const plugin = this.#plugin;
    this.#contributions = new Contributions(plugin);
    const context = createSetupContext(plugin, this.#environment, this.#cleanups);
    await plugin.setup?.(this.#contributions.api, context);
    return this.#contributions.seal();
  }

  async tool(
    params: { name: string; input: unknown; context: object | string; validate: boolean },
    call: CallContext,
  ): Promise<unknown> {
    this.#wasCalled = true;
    const { tool, schema } = this.#contributions.tool(params.name);
    let { input } = params;
    if (params.validate && schema.parse) {
      const parsed = await schema.parse(input);
      if ("issues" in parsed) throw new CallError("invalidInput", describeIssues(parsed.issues));
      input = parsed.value;
    }
    if (typeof tool.execute !== "function")
      throw new TypeError("the tool has no `execute` function");
    return tool.execute(input, toolContext(params.context, this.#environment, call));
  }

  hook({ name, payload }: { name: HookName; payload: object }, call: CallContext): unknown {
    this.#wasCalled = true;
    const result = this.#plugin.hooks?.[name]?.(reviveHookPayload(name, payload, call));
    // The results of these two hooks are ignored, so they need not be fit to send.
    return name === "afterRun" || name === "onEvent"
      ? Promise.resolve(result).then(() => {})
      : result;
  }

  event(
    params: { payload: { snapshot: object }; hasHistory: boolean; history: unknown[] | null },
    call: CallContext,
  ): unknown {
    const { payload, hasHistory, history } = params;
    this.#history = history ?? this.#history;
    if (hasHistory) Object.assign(payload.snapshot, { messages: [...this.#history] });
    return this.hook({ name: "onEvent", payload }, call);
  }

  command({ name, input }: { name: string; input: string }): unknown {
    this.#wasCalled = true;
    return this.#contributions.command(name).handler?.(input);
  }

  rule({ index }: { index: number }): unknown {
    const rule = this.#contributions.rule(index);
    return typeof rule.content === "function" ? rule.content() : rule.content;
  }

  buildMessages({ index, messages }: { index: number; messages: unknown[] }): unknown {
    return this.#contributions.messageBuilder(index).build(messages);
  }

  model(params: ModelCall, call: CallContext): Promise<unknown> {
    return this.#reply.next(params, call.signal);
  }

  /** Runs the cleanups, last first, and returns the messages of those that threw. */
  async dispose(): Promise<string[]> {
    const errors: string[] = [];
    // Some plugins clean up in `process.on("exit")`, and the host is about to kill this process.
    const exitListeners = () => internals.dispatchProcessExitEvent?.();
    for (const cleanup of [...this.#cleanups.splice(0).reverse(), exitListeners]) {
      try {
        await cleanup();
      } catch (error) {
        errors.push(messageOf(error));
      }
    }
    await this.#rig.finish();
    op_clinch_save_bytecode(this.#wasCalled);
    return errors;
  }
}
