// What a module's export must look like to count as a plugin.

import type { AgentPlugin, Capability, PluginManifest } from "../types.ts";
import { describe, isRecord } from "./values.ts";

const CAPABILITIES: readonly Capability[] = [
  "hooks",
  "tools",
  "commands",
  "rules",
  "skills",
  "messageBuilders",
  "providers",
  "automationEvents",
  "mcp",
];

const TARGET_LISTS = ["providerIds", "modelIds"] as const;

/** Something wrong with a plugin. Rust reads it as the `Finding` of `crates/base`. */
export interface Fault {
  code: string;
  message: string;
  help: string;
  /** The property that is at fault, and its text, by which to find it in the source. */
  key?: string;
  value?: string;
}

/** Throws unless `plugin` is a well-formed plugin. The message names the fault and its remedy. */
export function checkManifest(plugin: unknown): asserts plugin is AgentPlugin {
  const [fault] = pluginFaults(plugin);
  if (fault) throw new Error(`${fault.message}; ${fault.help}`);
}

export function* pluginFaults(plugin: unknown): Generator<Fault> {
  if (typeof plugin === "function") {
    const message = "the plugin is a function, and factories are not called";
    return yield { code: "export-shape", message, help: "export the object it makes" };
  }
  if (!isRecord(plugin)) {
    const help = "export an object with `name` and `manifest`";
    return yield { code: "export-shape", message: `the plugin is ${describe(plugin)}`, help };
  }
  const { name, manifest, setup, hooks } = plugin;
  if (typeof name !== "string" || name === "") {
    const help = "give the plugin a non-empty string as its name";
    yield { code: "invalid-manifest", message: `\`name\` is ${describe(name)}`, help };
  }
  if (setup !== undefined && setup !== null && typeof setup !== "function") {
    const help = "make it a function, or leave it out";
    yield { code: "ignored-field", message: `\`setup\` is ${describe(setup)}`, help, key: "setup" };
  }
  const hasHooks = isRecord(hooks) && Object.values(hooks).some((h) => typeof h === "function");
  yield* manifestFaults(manifest, hasHooks);
}

export function* manifestFaults(manifest: unknown, hasHooks: boolean): Generator<Fault> {
  if (!isRecord(manifest)) {
    return yield {
      code: "invalid-manifest",
      message: `\`manifest\` is ${describe(manifest)}`,
      help: 'add one, such as { capabilities: ["tools"] }',
      key: "manifest",
    };
  }
  const { capabilities } = manifest;
  const [key, help] = ["capabilities", `list one or more of: ${CAPABILITIES.join(", ")}`];
  const listed = Array.isArray(capabilities) ? capabilities : [];
  if (listed.length === 0) {
    const message = `\`manifest.capabilities\` is ${describe(capabilities)}`;
    yield { code: "empty-capabilities", message, help, key };
  }
  for (const capability of listed.filter((each) => !CAPABILITIES.includes(each))) {
    const message = `\`manifest.capabilities\` has the unknown entry ${describe(capability)}`;
    const value = typeof capability === "string" ? capability : undefined;
    yield { code: "unknown-capability", message, help, key, value };
  }
  for (const field of TARGET_LISTS) {
    // Cline refuses an explicit `undefined` too.
    if (Object.hasOwn(manifest, field) && !isStringArray(manifest[field])) {
      yield {
        code: "invalid-manifest",
        message: `\`manifest.${field}\` is not an array of strings`,
        help: "make it one, or leave the key out",
        key: field,
      };
    }
  }
  if (hasHooks && listed.length > 0 && !listed.includes("hooks")) {
    yield {
      code: "undeclared-capability",
      message: 'the plugin has hooks but not the "hooks" capability',
      help: "add it to `manifest.capabilities`",
      key,
    };
  }
}

/** Trims `providerIds` and `modelIds` in a copy. A list of blanks stays, and so matches nothing. */
export function normalizePluginManifest(manifest: PluginManifest): PluginManifest {
  const normalized = { ...manifest };
  for (const field of TARGET_LISTS) {
    const ids = manifest[field];
    const trimmed = isStringArray(ids) ? ids.map((id) => id.trim()).filter(Boolean) : [];
    if (trimmed.length > 0) normalized[field] = trimmed;
  }
  return normalized;
}

function isStringArray(value: unknown): value is string[] {
  return Array.isArray(value) && value.every((item) => typeof item === "string");
}
