// Takes a small plugin through its life while the snapshot is made. V8 compiles a function when it is
// first called, and the snapshot keeps what has been compiled. Nothing here may call Rust.

import { type AgentPlugin, type AgentTool, checkManifest } from "../cline/index.ts";
import { createSetupContext } from "./context.ts";
import { Contributions } from "./contributions.ts";
import { encode } from "./json.ts";
import { requireHostModule } from "./modules/builtins.ts";
import { ModuleContext } from "./modules/context.ts";
import { namespaceOf } from "./modules/interop.ts";
import { toolContext } from "./tool-context.ts";
import type { CallContext } from "./wire.ts";

export function rehearse(): void {
  const { createTool } = namespaceOf(requireHostModule("@cline/core")) as {
    createTool(tool: object): AgentTool;
  };
  const plugin: AgentPlugin = { name: "rehearsal", manifest: { capabilities: ["tools"] } };
  const exports = { default: undefined };
  const module = new ModuleContext({ url: "", path: "" }, exports, () => Promise.reject());
  module.export({ default: () => plugin });
  checkManifest(exports.default);

  const environment = { cwd: "/", workspaceInfo: { rootPath: "/" } };
  const contributions = new Contributions(plugin);
  createSetupContext(plugin, environment, []);
  contributions.api.registerTool(createTool({ name: "tool", inputSchema: { type: "object" } }));
  encode(contributions.seal());
  contributions.tool("tool");
  toolContext("call", environment, {} as CallContext);
}
