// Cline's own handling of an MCP settings file: `node settings.mjs <job> <file>`.

import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { resolveMcpServerRegistrations, updateMcpSettingsFile } from "@cline/core";

const [job, filePath] = process.argv.slice(2);

const jobs = {
  read: () => resolveMcpServerRegistrations({ filePath }),

  // The type of each entry when it is alone in a file, or null if that file is rejected.
  judge: () =>
    Object.values(JSON.parse(readFileSync(filePath, "utf8")).mcpServers).map((entry) => {
      writeFileSync("alone.json", JSON.stringify({ mcpServers: { entry } }));
      try {
        return resolveMcpServerRegistrations({ filePath: "alone.json" })[0].transport.type;
      } catch {
        return null;
      }
    }),

  // Adds servers until standard input ends, and gives their number.
  async write() {
    process.stdin.resume();
    let count = 0;
    while (!process.stdin.readableEnded) {
      try {
        await updateMcpSettingsFile(filePath, ({ mcpServers }) => {
          mcpServers[`cline${count}`] = { command: "x" };
        });
        count++;
      } catch (error) {
        // Cline gives up if the lock is released just after its own attempt has failed.
        if (error.code !== "ENOTEMPTY") throw error;
      }
      await setTimeout(10);
    }
    return count;
  },
};

console.log(JSON.stringify(await jobs[job]()));
