// The providers that need no plugin. Any model id can be used with them; the few that are listed
// only add limits and prices. The tables are made at first use, to keep them out of the snapshot.

import type { ModelCollection, ModelInfo, ProviderInfo } from "./types.ts";

/** Id, name, address, key variables, default model. */
const PROVIDERS = `
anthropic|Anthropic|https://api.anthropic.com/v1|ANTHROPIC_API_KEY|claude-sonnet-5-5
baseten|Baseten|https://inference.baseten.co/v1|BASETEN_API_KEY|moonshotai/Kimi-K3.1-Pro
cerebras|Cerebras|https://api.cerebras.ai/v1|CEREBRAS_API_KEY|zai-glm-4.7
cline|Cline|https://api.cline.bot/api/v1|CLINE_API_KEY|anthropic/claude-sonnet-5.5
deepseek|DeepSeek|https://api.deepseek.com/v1|DEEPSEEK_API_KEY|deepseek-v4-flash
fireworks|Fireworks AI|https://api.fireworks.ai/inference/v1|FIREWORKS_API_KEY|accounts/fireworks/models/hy4-flash
gemini|Google Gemini|https://generativelanguage.googleapis.com/v1beta/openai|GOOGLE_GENERATIVE_AI_API_KEY,GEMINI_API_KEY|gemini-4-neon
groq|Groq|https://api.groq.com/openai/v1|GROQ_API_KEY|moonshotai/kimi-k2-instruct-0905
huggingface|Hugging Face|https://router.huggingface.co/v1|HF_TOKEN|thinkingmachines/Inkling-2-Mini
litellm|LiteLLM|http://localhost:4000/v1|LITELLM_API_KEY|gpt-5.4
lmstudio|LM Studio|http://localhost:1234/v1|LMSTUDIO_API_KEY|openai/gpt-oss-20b
minimax|MiniMax|https://api.minimax.io/anthropic/v1|MINIMAX_API_KEY|MiniMax-M3.1-Flash
mistral|Mistral|https://api.mistral.ai/v1|MISTRAL_API_KEY|deepseek-v4-1-flash-1017
moonshot|Moonshot AI|https://api.moonshot.ai/v1|MOONSHOT_API_KEY|kimi-k3.1-pro
nebius|Nebius Token Factory|https://api.tokenfactory.nebius.com/v1|NEBIUS_API_KEY|thinkingmachines/Inkling-2-Small
ollama|Ollama|http://localhost:11434/v1|OLLAMA_API_KEY|default
openai-compatible|OpenAI Compatible|https://api.openai.com/v1|OPENAI_API_KEY|gpt-4o
openai-native|OpenAI|https://api.openai.com/v1|OPENAI_API_KEY|gpt-5.4
openrouter|OpenRouter|https://openrouter.ai/api/v1|OPENROUTER_API_KEY|anthropic/claude-sonnet-5.5
qwen|Alibaba Qwen|https://dashscope.aliyuncs.com/compatible-mode/v1|QWEN_API_KEY|qwen-plus-latest
requesty|Requesty|https://router.requesty.ai/v1|REQUESTY_API_KEY|gemini-4-neon
sambanova|SambaNova|https://api.sambanova.ai/v1|SAMBANOVA_API_KEY|MiniMax-M3.1-Flash
together|Together AI|https://api.together.xyz/v1|TOGETHER_API_KEY|Qwen/Qwen3.5-397B-A17B
vercel-ai-gateway|Vercel AI Gateway|https://ai-gateway.vercel.sh/v1|AI_GATEWAY_API_KEY|alibaba/qwen3.6-plus
xai|xAI|https://api.x.ai/v1|XAI_API_KEY|grok-4.20-0309-non-reasoning
zai|Z.AI|https://api.z.ai/api/paas/v4|ZHIPU_API_KEY|glm-5v-turbo`;

/** Provider, id, context window, most output; prices of input, output, cache reads and writes. */
const MODELS = `
anthropic|claude-haiku-4-5|200000|64000|1|5|0.1|1.25
anthropic|claude-haiku-5-5|1000000|128000|0.1|0.5|0.01|0.125
anthropic|claude-opus-4-6|1000000|128000|5|25|0.5|6.25
anthropic|claude-opus-5-5|1000000|128000|4|20|0.2|5
anthropic|claude-sonnet-4-6|1000000|128000|3|15|0.3|3.75
anthropic|claude-sonnet-5-5|1000000|128000|2|10|0.1|2.5
openai-native|gpt-5.4|1050000|128000|2.5|15|0.25|0
openai-native|gpt-5.4-mini|400000|128000|0.75|4.5|0.075|0
openai-native|gpt-5.5|1050000|128000|5|30|0.5|0`;

type ProviderRow = [string, string, string, string, string];

let collections: Map<string, ModelCollection> | undefined;

export function builtIns(): ReadonlyMap<string, ModelCollection> {
  collections ??= new Map(
    (rows(PROVIDERS) as ProviderRow[]).map((row) => [
      row[0],
      { provider: providerOf(row), models: modelsOf(row[0], row[4]) },
    ]),
  );
  return collections;
}

export function isBuiltInProviderId(id: string): boolean {
  return builtIns().has(id);
}

export function normalizeProviderId(given: string): string {
  const id = given.trim();
  if (id === "openai") return "openai-compatible";
  return id === "togetherai" ? "together" : id;
}

function rows(table: string): string[][] {
  const lines = table.trim().split("\n");
  return lines.map((line) => line.split("|"));
}

function providerOf([id, name, baseUrl, variables, defaultModelId]: ProviderRow): ProviderInfo {
  const isAnthropic = baseUrl.includes("anthropic");
  return {
    id,
    name,
    protocol: isAnthropic ? "anthropic" : "openai-chat",
    client: isAnthropic ? "anthropic" : "openai-compatible",
    baseUrl,
    defaultModelId,
    env: variables.split(","),
    source: "system",
  };
}

function modelsOf(providerId: string, defaultModelId: string): Record<string, ModelInfo> {
  const models: Record<string, ModelInfo> = {
    [defaultModelId]: { id: defaultModelId, name: defaultModelId },
  };
  for (const [provider, id = "", ...numbers] of rows(MODELS)) {
    if (provider !== providerId) continue;
    const [contextWindow, maxTokens, input, output, cacheRead, cacheWrite] = numbers.map(Number);
    models[id] = {
      id,
      name: id,
      contextWindow,
      maxTokens,
      capabilities: ["tools", "images", "reasoning", "prompt-cache"],
      pricing: { input, output, cacheRead, cacheWrite },
    };
  }
  return models;
}
