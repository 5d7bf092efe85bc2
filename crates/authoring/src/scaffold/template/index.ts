import { type AgentPlugin, createTool } from "@cline/core";

const countWords = createTool({
  name: "count_words",
  description: "Counts the words in a text.",
  inputSchema: {
    type: "object",
    properties: { text: { type: "string", description: "The text to count the words of" } },
    required: ["text"],
  },
  async execute(input) {
    const { text } = input as { text: string };
    return { words: text.split(/\s+/).filter(Boolean).length };
  },
});

const plugin: AgentPlugin = {
  name: "{{package}}",
  manifest: { capabilities: ["tools", "hooks"] },

  setup(api) {
    api.registerTool(countWords);
  },

  hooks: {
    beforeTool({ toolCall, input }) {
      // A model sends commands in several shapes, so this searches the whole input.
      const isForced = /git push[^"]* (--force|-f)\b/.test(JSON.stringify(input));
      if (toolCall.toolName !== "run_commands" || !isForced) return undefined;
      return { skip: true, reason: "Force-pushing is not allowed here." };
    },
  },
};

export default plugin;
