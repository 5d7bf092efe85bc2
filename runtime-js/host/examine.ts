// Loads a plugin for `plugin validate`. A session stops at the first fault, but this goes on and
// reports what it saw. `crates/base/src/protocol/facts.rs` describes the answers.

import { op_clinch_survey } from "ext:core/ops";
import {
  type AgentPlugin,
  describe,
  type Fault,
  isRecord,
  keepHistoryIn,
  normalizeAutomationEventType,
  type PluginApi,
  pluginFaults,
  providedNames,
  toolSchema,
} from "../cline/index.ts";
import { createSetupContext, type Environment } from "./context.ts";
import { observe, prepareTrials, type Trial } from "./exercise/trial.ts";
import { ownFiles, Watch } from "./exercise/watch.ts";
import { callSite, diagnoseUncaughtErrors } from "./failure.ts";
import { importPlugin, type LoadParams } from "./import.ts";
import { hasWork } from "./inbox.ts";
import { standInForBun } from "./modules/bun.ts";
import { commonJsExports, type Namespace } from "./modules/interop.ts";

type Fields = Record<string, unknown>;

/** The part of the survey that is needed here. */
interface Survey {
  files: { path: string; vocabulary: { freeNames: Fields } }[];
}

const METHODS: (keyof PluginApi)[] = [
  "registerTool",
  "registerCommand",
  "registerRule",
  "registerMessageBuilder",
  "registerProvider",
  "registerAutomationEventType",
  "registerMcpServer",
];

/** The field that holds a registration's function. */
const HANDLERS: Partial<Record<keyof PluginApi, string>> = {
  registerTool: "execute",
  registerCommand: "handler",
  registerRule: "content",
  registerMessageBuilder: "build",
};

const MAX_LATE = 10;

const HELP = "export the plugin itself as the default, or under the name `plugin`";

export class Examiner {
  #environment!: Environment;
  #plugin!: AgentPlugin;
  #hooks: Fields = {};
  /** The function of each registration, as it was when `setup` ended. */
  #handlers: unknown[] = [];
  readonly #late: object[] = [];
  readonly #context = new Watch();
  #freeNames: string[] = [];

  survey({ entry }: { entry: string }): object {
    const survey = op_clinch_survey(entry, providedNames()) as Survey;
    for (const { path } of survey.files) ownFiles.add(path);
    this.#freeNames = survey.files.flatMap((file) => Object.keys(file.vocabulary.freeNames));
    standInForBun(survey);
    return survey;
  }

  async examineImport(params: LoadParams & { variables: Fields }): Promise<object> {
    diagnoseUncaughtErrors();
    prepareTrials();
    // A process that is started again is not asked for the survey.
    if (ownFiles.size === 0) this.survey(params);
    keepHistoryIn(process.env.TMPDIR);
    Object.assign(process.env, params.variables);
    const { namespace } = await importPlugin(params);
    await nextTurn();
    const exported = namespace.default ?? namespace.plugin;
    const misplaced = commonJsFault(namespace, params.entry) ?? exportFault(namespace, exported);
    if (misplaced) return { findings: [misplaced] };

    const findings = [...pluginFaults(exported)];
    if (!isRecord(exported)) return { findings };
    const { name, manifest, hooks, setup } = exported;
    const listed = isRecord(manifest) && manifest.capabilities;
    const capabilities = Array.isArray(listed) ? listed.map(String) : [];
    this.#environment = params.environment;
    this.#plugin = {
      name: String(name),
      manifest: { capabilities },
      setup: typeof setup === "function" ? setup.bind(exported) : undefined,
    } as AgentPlugin;
    this.#hooks = isRecord(hooks) ? hooks : {};
    const hooksAreHidden = isRecord(hooks) && inheritsFunctions(hooks);
    return {
      findings,
      plugin: {
        name: String(name),
        capabilities,
        fields: fieldTypes(exported),
        hooks: fieldTypes(hooks),
        hooksAreHidden,
        isDisabled: exported.disabled === true,
      },
    };
  }

  async examineSetup({ limitMs }: { limitMs: number }): Promise<object> {
    let registrations: object[] = [];
    const all: [Fields, string][] = [];
    const register = (method: keyof PluginApi) => (given: unknown) => {
      // Cline reads the argument's fields at once, and so throws on null, except for a server.
      if ((given ?? null) === null && method !== "registerMcpServer") {
        throw new TypeError(`${method} takes an object`);
      }
      if (method === "registerAutomationEventType") normalizeAutomationEventType(given);
      const details = method === "registerTool" ? describeTool(given as Fields) : { value: given };
      registrations.push({ method, fields: fieldTypes(given), location: callSite(), ...details });
      all.push([given as Fields, HANDLERS[method] ?? ""]);
    };
    const api = Object.fromEntries(METHODS.map((method) => [method, register(method)]));
    const context = this.#context.copy(createSetupContext(this.#plugin, this.#environment, []));
    // The limit is a timer, as in Cline, so a `setup` that blocks the thread is never late.
    const late = Promise.withResolvers<boolean>();
    const timer = setTimeout(late.resolve, limitMs, true);
    const running = Promise.try(() => this.#plugin.setup?.(api as unknown as PluginApi, context));
    const isLate = await Promise.race([running.then(() => false), late.promise]);
    clearTimeout(timer);
    const registered = registrations;
    registrations = this.#late;
    this.#handlers = all.map(([given, key]) => given?.[key]);
    await nextTurn();
    const unbound = new Set(this.#freeNames.filter((name) => !(name in globalThis)));
    return { isLate, unbound: [...unbound], registrations: registered };
  }

  exercise(trial: Trial): Promise<object> {
    const { handler } = trial;
    const called =
      "hook" in handler ? this.#hooks[handler.hook] : this.#handlers[handler.registered];
    return observe(called, trial);
  }

  async examineRest({ limitMs }: { limitMs: number }): Promise<object> {
    const end = performance.now() + limitMs;
    do await nextTurn();
    while (hasWork() && this.#late.length === 0 && performance.now() < end);
    return { late: this.#late.slice(0, MAX_LATE), contextReads: this.#context.end() };
  }
}

/**
 * Waits until an unhandled rejection would have ended the process, as it would end Cline's worker.
 */
function nextTurn(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, 0));
}

/**
 * In CommonJS, Cline takes all of `module.exports` from JavaScript, and a part of it from
 * TypeScript.
 */
function commonJsFault(namespace: Namespace, entry: string): Fault | undefined {
  const exports = commonJsExports(namespace);
  if (!exports) return undefined;
  const inner = Object.keys(exports).find((key) => key === "default" || key === "plugin");
  const code = "export-shape";
  if (entry.endsWith(".ts")) {
    if (inner || exports.manifest === undefined) return undefined;
    const message = "Cline does not find a plugin that TypeScript assigns to `module.exports`";
    return { code, message, help: "write `export default` instead" };
  }
  if (!inner || exports.manifest !== undefined) return undefined;
  const message = `Cline does not find a plugin at \`exports.${inner}\` in CommonJS`;
  return { code, message, help: "assign it to `module.exports`, or build an ES module" };
}

/** If the export that Cline would take is not a plugin, says what the module exports instead. */
function exportFault(namespace: Namespace, exported: unknown): Fault | undefined {
  const isPlugin = (value: unknown) => isRecord(value) && ("manifest" in value || "setup" in value);
  if (isPlugin(exported) || (isRecord(exported) && "name" in exported)) return undefined;
  const names = Object.keys(namespace);
  const found = names.slice(0, 10).map((name) => `\`${name}\` (${summarize(namespace[name])})`);
  const more = names.length > found.length ? `, and ${names.length - found.length} more` : "";
  const list = found.length > 0 ? `it exports ${found.join(", ")}${more}` : "it exports nothing";
  const other = names.find((name) => isPlugin(namespace[name]));
  const help = other
    ? `make \`${other}\` the default export`
    : typeof exported === "function"
      ? "factories are not called; export the object that it makes"
      : HELP;
  return { code: "export-shape", message: `no plugin is where Cline looks for one: ${list}`, help };
}

function summarize(value: unknown): string {
  if (typeof value === "string") return "a string";
  if (value instanceof Promise) return "a promise";
  const keys = isRecord(value) ? Object.keys(value).slice(0, 5) : [];
  return keys.length > 0 ? `an object with ${keys.join(", ")}` : describe(value);
}

function describeTool(tool: Fields): object {
  const { name, description, timeoutMs, inputSchema: given } = tool;
  try {
    const { json, flaw } = toolSchema(given);
    const inputSchema = flaw || isRecord(given) ? json : (given ?? json);
    return { value: { name, description, timeoutMs, inputSchema }, flaw };
  } catch {
    // Only a library's schema fails to convert, and Cline does not try.
    return { value: { name, description }, flaw: "library" };
  }
}

/** Gives the `typeof` of each field that has a value, including inherited handlers. */
function fieldTypes(value: unknown): Record<string, string> {
  const keys = isRecord(value) ? [...Object.keys(value), ...Object.values(HANDLERS)] : [];
  const defined = keys.filter((key) => ((value as Fields)[key] ?? null) !== null);
  return Object.fromEntries(defined.map((key) => [key, typeof (value as Fields)[key]]));
}

function inheritsFunctions(value: object): boolean {
  const parent = Object.getPrototypeOf(value) ?? Object.prototype;
  return parent !== Object.prototype && Object.getOwnPropertyNames(parent).length > 1;
}
