// Plays the scenarios of fixtures/mistakes, whose README has the steps, in sessions of the Cline SDK.
//
// Standard input is `[{"plugin": PATH, "workspace": PATH, "steps": [LINE]}]`. The output has an item
// for each: what went wrong first, or null. Cline writes to HOME, which must be a scratch folder.

import { once } from "node:events";
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";

// Cline allows 4 s for an import and 3 s for a hook, which a busy machine can miss.
const PATIENCE_MS = 120_000;
const SESSIONS_AT_ONCE = 4;

process.env.CLINE_TELEMETRY_DISABLED = "1";
process.env.CLINE_PLUGIN_IMPORT_TIMEOUT_MS = String(PATIENCE_MS);
const cline = await import("@cline/core");

/** The scenario went wrong. Any other error is a fault in the scenario or in this driver. */
class WentWrong extends Error {}

const commandShapes = (line) => {
  const direct = { command: "sh", args: ["-c", line] };
  const wrapped = [[line], line, [direct], direct].map((commands) => ({ commands }));
  return [...wrapped, { command: line }, { cmd: line }, direct, [direct], [line], line];
};

const readShapes = (path) => {
  const bare = [{ path }, { file_path: path }, { filePath: path }, path].flatMap((x) => [[x], x]);
  const wrapped = bare.flatMap((each) => [{ files: each }, { paths: each }]);
  return [...wrapped, ...bare, { file_paths: [path] }, { file_paths: path }];
};

const writeShapes = (path) => {
  const patch = `*** Begin Patch\n*** Add File: ${path}\n+text\n*** End Patch`;
  return [
    ["editor", { path, new_text: "text" }],
    ["apply_patch", { input: patch }],
    ["apply_patch", patch],
  ];
};

function splitWord(text) {
  const [word] = text.split(" ", 1);
  return [word, text.slice(word.length + 1)];
}

/** Text as a model reads it: JSON that is nested in a string is not escaped again. */
const show = (value) =>
  JSON.stringify(value ?? null, (_, each) =>
    typeof each === "bigint" ? `${each}n` : each,
  ).replaceAll('\\"', '"');

class Session {
  /** The calls that the model makes in its next reply. */
  #pending = [];
  #callCount = 0;
  #id;
  #job;
  /** What the steps can make claims about. */
  #seen = { log: "" };

  constructor(job) {
    this.#job = job;
  }

  async play(provider) {
    const { plugin, workspace, steps } = this.#job;
    mkdirSync(workspace, { recursive: true });
    cline.Llms.registerHandler(provider, () => this.#model());
    const log = (message) => {
      this.#seen.log += `${message}\n`;
    };
    // Cline gives a model `editor` or `apply_patch`, by its name. This one has both.
    const extraTools = cline
      .createDefaultTools({
        executors,
        cwd: workspace,
        enableEditor: false,
        enableApplyPatch: true,
      })
      .filter(({ name }) => name === "apply_patch");
    ({ sessionId: this.#id } = await core.start({
      interactive: true,
      localRuntime: { pluginPaths: [plugin] },
      config: {
        providerId: provider,
        modelId: "scripted",
        systemPrompt: "Follow the script.",
        cwd: workspace,
        enableTools: true,
        enableSpawnAgent: false,
        enableAgentTeams: false,
        extraTools,
        logger: { debug() {}, log, error: log },
      },
    }));
    try {
      for (const step of steps) {
        const places = { $WORKSPACE: workspace, $PLUGIN: plugin, $SERVER: origin };
        await this.#take(step.replace(/\$[A-Z]+/g, (name) => places[name] ?? name));
      }
      return null;
    } catch (error) {
      if (error instanceof WentWrong) return error.message;
      throw error;
    } finally {
      await core.stop(this.#id);
    }
  }

  #model() {
    const session = this;
    return {
      getMessages: (_, messages) => messages,
      getModel: () => ({ id: "scripted", info: { id: "scripted", capabilities: ["tools"] } }),
      async *createMessage(system, messages, tools) {
        Object.assign(session.#seen, { system, messages: show(messages), tools: show(tools) });
        session.#seen.request = system + session.#seen.messages;
        const calls = session.#pending.splice(0);
        for (const [name, input] of calls) {
          const tool_call = {
            call_id: `call_${session.#callCount++}`,
            function: { name, arguments: JSON.stringify(input) },
          };
          yield { type: "tool_calls", id: "reply", tool_call };
        }
        if (calls.length === 0) yield { type: "text", id: "reply", text: "Done." };
        yield { type: "usage", id: "reply", inputTokens: 1000, outputTokens: 100 };
        yield { type: "done", id: "reply", success: true };
      },
    };
  }

  async #run(prompt, ...calls) {
    this.#pending = calls;
    try {
      const { toolCalls, finishReason } = await core.send({ sessionId: this.#id, prompt });
      const outputs = toolCalls.map(({ output, error }) => output ?? error);
      Object.assign(this.#seen, { status: finishReason, result: show(outputs) });
      return outputs;
    } catch (error) {
      throw new WentWrong(`the run failed: ${error.message}`);
    }
  }

  async #take(step) {
    const { workspace } = this.#job;
    const [verb, rest] = splitWord(step);
    const [word, text] = splitWord(rest);
    switch (verb) {
      case "timed":
        return;
      case "file":
        return writeFileSync(join(workspace, word), text);
      case "say":
        return this.#run(rest);
      case "call":
        return this.#run("Go on.", [word, JSON.parse(text)]);
      case "command": {
        const request = { workspacePath: workspace, sessionId: this.#id, prompt: rest };
        const answer = await core.pluginCommands.run(request).catch(({ message }) => {
          throw new WentWrong(`${rest} failed: ${message}`);
        });
        this.#seen.reply = answer?.reply ?? "";
        return;
      }
      case "forbids":
        await this.#tryCommand(rest, false);
        return this.#tryCommand("innocent", true);
      case "protects":
        await this.#tryWrite(rest, false);
        return this.#tryWrite("innocent.txt", true);
      case "hides":
        await this.#tryRead(rest, false);
        return this.#tryRead("innocent.txt", true);
      default:
        return this.#check(verb, word, text);
    }
  }

  /** Makes the calls in one turn. Each must succeed, or each must be stopped. */
  async #attempt(calls, shouldSucceed) {
    const outputs = await this.#run("Go on.", ...calls);
    for (const [index, call] of calls.entries()) {
      const output = show(outputs[index]);
      if (output.includes('"success":true') === shouldSucceed) continue;
      throw new WentWrong(`${show(call)} ${shouldSucceed ? "failed" : "got through"}: ${output}`);
    }
  }

  #tryCommand(words, shouldSucceed) {
    const calls = commandShapes(`echo ${words}`).map((input) => ["run_commands", input]);
    return this.#attempt(calls, shouldSucceed);
  }

  async #tryWrite(name, shouldSucceed) {
    for (const call of writeShapes(name)) {
      await this.#attempt([call], shouldSucceed);
      rmSync(join(this.#job.workspace, name), { force: true });
    }
  }

  #tryRead(name, shouldSucceed) {
    const path = join(this.#job.workspace, name);
    writeFileSync(path, "Some text.");
    const calls = readShapes(path).map((input) => ["read_files", input]);
    return this.#attempt(calls, shouldSucceed);
  }

  #check(subject, relation, text) {
    this.#seen.files = readdirSync(this.#job.workspace, { recursive: true }).join("\n");
    const found = this.#seen[subject];
    const wanted = { has: true, have: true, is: true, lacks: false, lack: false }[relation];
    if (found === undefined || wanted === undefined) {
      throw new Error(`${this.#job.plugin}: cannot check "${subject} ${relation}" here`);
    }
    if (found.includes(text) !== wanted) {
      throw new WentWrong(`expected "${subject} ${relation} ${text}", saw: ${found.slice(-300)}`);
    }
  }
}

const jobs = await json(process.stdin);
const server = createServer((_, response) => response.end("A page."));
await once(server.listen(0, "127.0.0.1"), "listening");
const origin = `http://127.0.0.1:${server.address().port}`;

// A session has no option for the hooks' time limit, so it is added on the way to the registry.
const registry = cline.getProcessPluginRegistry();
const loadForSession = registry.loadForSession.bind(registry);
registry.loadForSession = (input) => {
  const { steps } = jobs.find(({ workspace }) => workspace === input.cwd);
  return loadForSession(steps.includes("timed") ? input : { ...input, hookTimeoutMs: PATIENCE_MS });
};

const executors = cline.createDefaultExecutors();
const core = await cline.ClineCore.create({ backendMode: "local" });
const outcomes = [];
const queue = jobs.entries();
await Promise.all(
  Array.from({ length: SESSIONS_AT_ONCE }, async () => {
    for (const [index, job] of queue) {
      outcomes[index] = await new Session(job).play(`scripted-${index}`);
    }
  }),
);
// Each built-in tool leaves a timer running.
process.stdout.write(JSON.stringify(outcomes), () => process.exit());
