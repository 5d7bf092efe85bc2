import { execSync } from "node:child_process";
import type { AgentPlugin } from "@cline/core";

/** Times a command alone, without the plugin's own start. */
function timeCommand({ command }: { command: string }): { milliseconds: number; bytes: number } {
  const start = performance.now();
  const { length } = execSync(command, { maxBuffer: 1 << 28 });
  return { milliseconds: performance.now() - start, bytes: length };
}

export default {
  name: "time-command",
  manifest: { capabilities: ["tools"] },
  setup(api) {
    api.registerTool({
      name: "time_command",
      description: "Runs a command, and says how long it took.",
      inputSchema: { type: "object" },
      execute: async (input) => timeCommand(input as { command: string }),
    });
  },
} satisfies AgentPlugin;
