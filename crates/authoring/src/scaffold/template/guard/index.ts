import { posix } from "node:path";
import type { AgentPlugin } from "@cline/core";
import { commandsOf, filesChangedBy } from "./calls.ts";

// A pattern stops a careless model. A determined one can always spell a command another way.
const FORCE_PUSH =
  /\bgit(\s+-\S+(\s+[^-\s]\S*)?)*\s+push\b([^;&|\n]|\\\n)*\s['"]?(--force|-[a-z]*f|\+)/;
const LOCK_FILES = ["package-lock.json", "pnpm-lock.yaml", "yarn.lock"];

const plugin: AgentPlugin = {
  name: "{{package}}",
  manifest: { capabilities: ["hooks"] },

  hooks: {
    // Cline lets the call through if this throws, or takes more than 3 seconds.
    beforeTool({ toolCall: { toolName }, input }) {
      if (commandsOf(toolName, input).some((command) => FORCE_PUSH.test(command))) {
        return { skip: true, reason: "Force-pushing is not allowed here." };
      }
      const names = filesChangedBy(toolName, input).map((file) => posix.basename(file));
      if (names.some((name) => LOCK_FILES.includes(name))) {
        return { skip: true, reason: "Let the package manager change its lock file." };
      }
      return undefined;
    },
  },
};

export default plugin;
