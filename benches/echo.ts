// Hands back what it is given, so that the way there and back is all there is to measure.

export default {
  name: "echo",
  manifest: { capabilities: ["tools", "hooks"] },
  setup(api) {
    api.registerTool({
      name: "echo",
      description: "Return the input",
      inputSchema: { type: "object", properties: { text: { type: "string" } } },
      execute: (input) => input,
    });
  },
  hooks: { beforeModel: ({ request }) => ({ messages: request.messages }) },
};
