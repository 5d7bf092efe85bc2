// A case is an exported function that asserts something about Node. `tests/it/node.rs` runs each in a
// plugin, and with the real Node, which shows that it asserts the right thing.

interface Case {
  module: string;
  name: string;
}

async function execute({ module, name }: Case): Promise<string> {
  const cases = await import(`./${module}.ts`);
  await cases[name]();
  return "passed";
}

export default {
  name: "cases",
  manifest: { capabilities: ["tools"] },
  setup: (api: { registerTool(tool: object): void }) => api.registerTool({ name: "run", execute }),
};

const [, main, module, name] = process.argv;
if (main === import.meta.filename && module && name) {
  console.log(JSON.stringify(await execute({ module, name })));
  process.exit();
}
