// Finds a session's API key and URL. Those that Cline has stored are used only with a grant.

import { op_clinch_may_read } from "ext:core/ops";
import { safeJsonParse, stripUtf8Bom } from "../internal/text.ts";
import { isRecord } from "../internal/values.ts";
import {
  getProviderCollectionSync,
  normalizeProviderId,
  registeredHandlerIds,
} from "../llms/index.ts";
import type { ProviderChoice } from "../model-types.ts";
import { resolveProviderSettingsPath } from "../shared/storage.ts";

type Stored = Pick<ProviderChoice, "apiKey" | "baseUrl" | "headers"> & {
  auth?: { apiKey?: string };
};

/** Prefers the configuration to the stored settings. The model's client falls back on variables. */
export function connectionOf(config: ProviderChoice): ProviderChoice {
  const { providerId, modelId, options } = config;
  const file = resolveProviderSettingsPath();
  const exists = process.getBuiltinModule("node:fs").existsSync(file);
  const isWithheld = exists && !op_clinch_may_read(file);
  const stored = exists && !isWithheld ? storedIn(file, providerId) : {};
  const baseUrl = config.baseUrl || stored.baseUrl;
  // A stored key is not sent to an address that it was not stored for.
  const own = baseUrl === stored.baseUrl ? stored : {};
  const apiKey = config.apiKey || own.apiKey || own.auth?.apiKey;
  const headers = config.headers ?? own.headers;
  if (!apiKey && !baseUrl && !headers) requireVariable(providerId, isWithheld ? file : undefined);
  return { providerId, modelId, apiKey, baseUrl, headers, options };
}

function storedIn(file: string, providerId: string): Stored {
  const text = process.getBuiltinModule("node:fs").readFileSync(file, "utf8");
  const settings = safeJsonParse(stripUtf8Bom(text));
  if (!isRecord(settings)) throw new Error(`${file} is not a JSON object; repair it, or remove it`);
  return Object(settings.providers)[providerId]?.settings ?? {};
}

function requireVariable(providerId: string, withheld: string | undefined): void {
  const id = normalizeProviderId(providerId);
  const { env = [], baseUrl } = getProviderCollectionSync(id)?.provider ?? {};
  const needsKey = baseUrl?.startsWith("https:") && !registeredHandlerIds().includes(id);
  if (!needsKey || env.length === 0 || env.some((name) => process.env[name]?.trim())) return;
  const allow = "clinch plugin allow <plugin>";
  const stored = withheld
    ? `. To let it use the keys that Cline has stored, all of them: ${allow} --read ${withheld}`
    : "";
  throw new Error(
    `the plugin has no key for provider "${providerId}". Set ${env[0]}, and grant it with: ` +
      `${allow} --secret ${env[0]}@${URL.parse(baseUrl ?? "")?.host}${stored}`,
  );
}
