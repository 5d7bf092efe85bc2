// Runs plugins under the published Cline SDK, through its public API and in its default mode.
//
//   node driver.mjs '[{"plugins": [PATH], "workspace": PATH, "calls": [{"tool": NAME, "input": {}}]}]'
//
// Jobs come in a batch because importing the SDK takes seconds. Each is answered with a line of JSON,
// `{results}`, where a result is `{output}` or `{error}`. Other fields of a job change that:
//
//   "inspect": true   adds `{plugins, failures}`, as `clinch plugin inspect --json` prints them
//   "session": true   has a scripted model make the calls in a whole session, so that hooks run
//   "timed": true     holds import and setup to Cline's own time limits
//   "repeat": N       makes each call N more times, and adds `{p50, p99}` in microseconds
//   "hold": true      keeps the plugins running after the answer, until standard input ends

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// Cline allows 4 s for an import and 3 s for a hook, which a busy machine can miss.
const PATIENCE_MS = 120_000;

// Cline loads every plugin under the home folder and writes there, so it never sees the real one.
const home = mkdtempSync(join(tmpdir(), "cline-home-"));
process.on("exit", () => rmSync(home, { recursive: true, force: true }));
for (const name of Object.keys(process.env)) {
  if (name.startsWith("CLINE_")) delete process.env[name];
}
Object.assign(process.env, {
  HOME: home,
  CLINE_TELEMETRY_DISABLED: "1",
});

const cline = await import("@cline/core");

const print = (answer) =>
  new Promise((done) => process.stdout.write(`${JSON.stringify(answer)}\n`, done));

async function load({ plugins: pluginPaths, workspace, timed }) {
  const context = {
    cwd: workspace,
    session: { sessionId: "peer" },
    workspaceInfo: { rootPath: workspace },
  };
  const issues = [];
  const loaded = await cline.resolveAndLoadAgentPlugins({
    ...context,
    pluginPaths,
    // The default registry remembers failures, which would carry one job's into the next.
    registry: new cline.PluginRegistry(timed ? {} : { setupTimeoutMs: PATIENCE_MS }),
    onIssue: ({ lastError }) => issues.push(lastError),
  });

  // A session does this next: it checks each manifest, and replays what `setup` registered.
  const plugins = [];
  const failures = [...loaded.failures];
  for (const extension of loaded.extensions) {
    const registry = cline.createContributionRegistry({
      extensions: [extension],
      setupContext: context,
    });
    issues.length = 0;
    // What throws here is no one plugin's failure: it stops the whole session from starting.
    await registry.initialize().catch(({ message }) => issues.push({ phase: "session", message }));
    if (issues.length > 0) failures.push(issues[0]);
    else plugins.push({ extension, ...registry.getRegistrySnapshot() });
  }
  return { plugins, failures, shutdown: loaded.shutdown };
}

async function describe({ extension, ...registered }) {
  const rule = async ({ id, content }) => ({
    id,
    content: typeof content === "function" ? await content() : content,
  });
  return {
    name: extension.name,
    capabilities: extension.manifest.capabilities.toSorted(),
    tools: registered.tools.map(({ name, description, inputSchema }) => ({
      name,
      description,
      inputSchema,
    })),
    commands: registered.commands.map(({ name, description }) => ({ name, description })),
    rules: await Promise.all(registered.rules.map(rule)),
    hooks: Object.keys(extension.hooks ?? {}).sort(),
    messageBuilders: registered.messageBuilder.map(({ name }) => ({ name })),
    providers: registered.providers,
    automationEventTypes: registered.automationEventTypes,
    mcpServers: registered.mcpServers,
  };
}

async function latency(call, count) {
  const times = [];
  while (times.length < 100 + count) {
    const start = performance.now();
    await call();
    times.push((performance.now() - start) * 1000);
  }
  const sorted = times.slice(100).sort((a, b) => a - b);
  return { p50: sorted[Math.ceil(count * 0.5) - 1], p99: sorted[Math.ceil(count * 0.99) - 1] };
}

async function runDirectly(job) {
  const { plugins, failures, shutdown } = await load(job);
  const context = { sessionId: "peer", agentId: "peer", iteration: 1, cwd: job.workspace };
  const tools = plugins.flatMap((plugin) => plugin.tools);
  const answer = { results: [] };
  if (job.inspect) {
    answer.plugins = await Promise.all(plugins.map(describe));
    answer.failures = failures.map(({ phase, message }) => ({ phase, message }));
  }
  for (const { tool: name, input } of job.calls ?? []) {
    try {
      const tool = tools.findLast((tool) => tool.name === name);
      if (!tool) throw new Error(`there is no tool ${name}: ${JSON.stringify(failures)}`);
      answer.results.push({ output: await tool.execute(input, context) });
      if (job.repeat)
        Object.assign(answer, await latency(() => tool.execute(input, context), job.repeat));
    } catch ({ message }) {
      answer.results.push({ error: message });
    }
  }
  // Before the shutdown, which the benchmark must not count.
  await print(answer);
  if (job.hold) await process.stdin.toArray();
  await shutdown?.();
}

/** A model that answers a prompt by making the call that `script` holds, and then stops. */
function scriptedModel(script) {
  return {
    getMessages: (_, messages) => messages,
    getModel: () => ({ id: "scripted", info: { id: "scripted", capabilities: ["tools"] } }),
    async *createMessage() {
      const call = script.shift();
      if (call) {
        const request = { name: call.tool, arguments: JSON.stringify(call.input) };
        yield {
          type: "tool_calls",
          id: "reply",
          tool_call: { call_id: call.id, function: request },
        };
      } else {
        yield { type: "text", id: "reply", text: "Done." };
      }
      yield { type: "done", id: "reply", success: true };
    },
  };
}

// Cline chains plugins' hooks only in a session; a bare `Agent` merges their results differently.
async function runInSession({ plugins: pluginPaths, workspace, calls }) {
  const script = [];
  let stopReason;
  const afterRun = ({ snapshot }) => {
    stopReason = snapshot.lastError;
  };
  cline.Llms.registerHandler("scripted", () => scriptedModel(script));
  // A session has no option for the hooks' time limit, so it is added on the way to the registry.
  const registry = cline.getProcessPluginRegistry();
  const loadForSession = registry.loadForSession.bind(registry);
  registry.loadForSession = (input) => loadForSession({ ...input, hookTimeoutMs: PATIENCE_MS });

  const core = await cline.ClineCore.create({ backendMode: "local" });
  const { sessionId } = await core.start({
    interactive: true,
    localRuntime: { pluginPaths, hooks: { afterRun } },
    config: {
      providerId: "scripted",
      modelId: "scripted",
      systemPrompt: "Follow the script.",
      cwd: workspace,
      enableTools: false,
      enableSpawnAgent: false,
      enableAgentTeams: false,
    },
  });
  const results = [];
  for (const [index, call] of calls.entries()) {
    script.splice(0, script.length, { id: `call_${index}`, ...call });
    const { toolCalls, finishReason, text } = await core.send({ sessionId, prompt: "Go on." });
    if (finishReason === "aborted") results.push({ error: stopReason });
    else if (toolCalls.length === 0) throw new Error(`the session made no call: ${text}`);
    else results.push(resultOf(toolCalls[0]));
  }
  await print({ results });
  await core.dispose();
}

/** A session keeps a failed call's message in its output. */
function resultOf({ output, error }) {
  return error === undefined ? { output } : { error: output?.error ?? output };
}

for (const job of JSON.parse(process.argv[2])) {
  // Cline's workers only pretend to be in the workspace: relative paths use the host's folder.
  process.chdir(job.workspace);
  process.env.CLINE_PLUGIN_IMPORT_TIMEOUT_MS = job.timed ? "" : String(PATIENCE_MS);
  await (job.session ? runInSession(job) : runDirectly(job));
}
process.exit();
