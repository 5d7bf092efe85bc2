// About the least that a plugin does, so that the host's start is all there is to measure.

import { type AgentPlugin, createTool } from "@cline/core";

const plugin: AgentPlugin = {
  name: "word-count",
  manifest: { capabilities: ["tools"] },
  setup(api) {
    api.registerTool(
      createTool({
        name: "count_words",
        description: "Count the words in a text",
        inputSchema: {
          type: "object",
          properties: { text: { type: "string" } },
          required: ["text"],
        },
        execute: ({ text }: { text: string }) => ({ words: text.match(/\S+/g)?.length ?? 0 }),
      }),
    );
  },
};

export default plugin;
