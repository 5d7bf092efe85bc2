// As small as word-count.ts, but with the imports from Node that most real plugins have.

import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute } from "node:path";
import { type AgentPlugin, createTool } from "@cline/core";

const plugin: AgentPlugin = {
  name: "node-modules",
  manifest: { capabilities: ["tools"] },
  setup(api) {
    api.registerTool(
      createTool({
        name: "list_folder",
        description: "List the workspace",
        inputSchema: { type: "object" },
        execute: () => ({
          // Confinement puts empty `.cline` and `.clinerules` folders in a workspace without them.
          names: readdirSync(process.cwd())
            .filter((name) => !name.startsWith("."))
            .sort(),
          hasHome: isAbsolute(homedir()),
          canRun: typeof spawnSync === "function",
        }),
      }),
    );
  },
};

export default plugin;
