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
    // Cline does not check the input against the schema. The model is shown what a tool throws.
    const { text } = Object(input);
    if (typeof text !== "string") throw new Error("Give `text` as a string.");
    return { words: text.split(/\s+/).filter(Boolean).length };
  },
});

const plugin: AgentPlugin = {
  name: "{{package}}",
  manifest: { capabilities: ["tools"] },

  setup(api) {
    api.registerTool(countWords);
  },
};

export default plugin;
