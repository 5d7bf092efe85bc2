// Gives a plugin only what Cline gives it, and reports what Cline would not take from it.

import {
  type AgentPlugin,
  type AgentTool,
  isRecord,
  keepHistoryIn,
  type PluginApi,
  type ToolContext,
  type ToolSchema,
  toolSchema,
} from "../../../cline/index.ts";
import { callSite } from "../../failure.ts";
import { report } from "./report.ts";
import { type Fault, ofBuilder, ofCommand, ofRule, ofTool, outline } from "./results.ts";

type Handler = (...args: never[]) => unknown;
type Fields = Record<string, unknown>;

const LOAD_LIMIT_MS = 4000;
const HOOK_LIMIT_MS = 3000;

export class AsInCline {
  /** The schemas of the tools, by name. */
  readonly schemas = new Map<string, ToolSchema>();
  readonly #now = performance.now.bind(performance);
  /** A debugger may hold the plugin up, so then nothing is timed. */
  readonly #isTimed: boolean;

  constructor(isTimed: boolean) {
    this.#isTimed = isTimed;
    keepHistoryIn(process.env.CLINCH_PLUGIN_DATA);
    delete process.env.CLINCH_PLUGIN_DATA;
    process.chdir = () => {
      throw new TypeError("process.chdir() throws in Cline, which runs a plugin in a thread");
    };
  }

  /** Times the import or the setup. */
  async loading<Result>(what: string, work: () => Result): Promise<Awaited<Result>> {
    const start = this.#now();
    const result = await work();
    if (this.#isTimed && this.#now() - start > LOAD_LIMIT_MS) {
      const message = `${what} took more than the ${LOAD_LIMIT_MS / 1000} s that Cline allows`;
      report({ type: "fault", message, help: "put off the slow work until the first call" });
    }
    return result;
  }

  wrap(plugin: AgentPlugin): AgentPlugin {
    const hooks = Object.entries(plugin.hooks ?? {}).map(([name, hook]) => [
      name,
      typeof hook === "function" ? this.#hook(name, hook as (payload: Fields) => unknown) : hook,
    ]);
    return {
      name: plugin.name,
      manifest: plugin.manifest,
      hooks: Object.fromEntries(hooks),
      setup: (api, context) => this.loading("setup", () => plugin.setup?.(this.#api(api), context)),
    };
  }

  #api(api: PluginApi): PluginApi {
    // What is not an object is passed on, for the real API to refuse.
    const through =
      <Item>(register: (item: Item) => void, changes: (item: Item) => Partial<Item>) =>
      (item: Item) =>
        register(isRecord(item) ? Object.assign(copyOf(item), changes(item)) : item);
    return {
      ...api,
      registerTool: through(api.registerTool, (tool) => ({ execute: this.#execute(tool) })),
      registerCommand: through(api.registerCommand, ({ name, handler }) => ({
        handler: judged(`command "${name}"`, handler, ofCommand),
      })),
      registerRule: through(api.registerRule, ({ id, content }) => ({
        content: judged(`rule "${id}"`, content, ofRule),
        whenToolAvailable: undefined,
      })),
      registerMessageBuilder: through(api.registerMessageBuilder, ({ name, build }) => ({
        build: judged(`message builder "${name}"`, build, ofBuilder),
      })),
    };
  }

  #execute({ name, inputSchema, execute }: AgentTool): AgentTool["execute"] {
    const schema = toolSchema(inputSchema);
    this.schemas.set(name, schema);
    if (schema.flaw) {
      const message = `Cline cannot make JSON Schema of the \`inputSchema\` of tool "${name}"`;
      const help = "give JSON Schema, or give `createTool` a zod 4 schema of plain data";
      report({ type: "fault", message, help, location: callSite() });
    }
    if (typeof execute !== "function") return execute;
    const call = (input: unknown, context: ToolContext) =>
      execute(input, Object.assign(context, { metadata: { modelSupportsImages: true } }));
    return judged(`tool "${name}"`, call, ofTool);
  }

  #hook(name: string, hook: (payload: Fields) => unknown): Handler {
    return async (payload: Fields) => {
      for (const key of ["startedAt", "endedAt"]) {
        if (payload[key] instanceof Date) payload[key] = payload[key].toJSON();
      }
      if (isRecord(payload.request)) payload.request.signal = {};
      const start = Date.now();
      const result = await hook(payload);
      // The host holds a hook to the limit in real time. This is for time that a test has mocked.
      if (this.#isTimed && Date.now() - start > HOOK_LIMIT_MS) {
        const message = `\`${name}\` took more than the ${HOOK_LIMIT_MS / 1000} s that Cline allows`;
        report({ type: "fault", message, help: "give up sooner, or do not wait for the work" });
      }
      if (result != null) report({ type: "hookResult", hook: name, result: outline(result) });
      return result;
    };
  }
}

/** Has a handler called with no `this`, and its result judged. Anything else is left as it is. */
function judged<Given>(
  what: string,
  handler: Given,
  judge: (result: unknown) => Fault | undefined,
): Given {
  if (typeof handler !== "function") return handler;
  const location = callSite();
  const call = async (...args: unknown[]) => {
    const result = await handler(...args);
    const fault = judge(result);
    if (!fault) return result;
    report({ type: "fault", message: `${what} returned ${fault[0]}`, help: fault[1], location });
    return null;
  };
  return call as Given;
}

/** An instance of a class may have fields that its getters give. */
function copyOf<Item extends object>(item: Item): Item {
  const keys = ["name", "description", "inputSchema", "id", "source"].filter((key) => key in item);
  return { ...item, ...Object.fromEntries(keys.map((key) => [key, Reflect.get(item, key)])) };
}
