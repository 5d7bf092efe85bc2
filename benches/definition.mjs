// The go-to-definition call that several benchmarks time.

import { cpSync } from "node:fs";
import { join } from "node:path";
import { newFolder, realPlugin, root } from "./common.mjs";

/** A project of rxjs's source alone, with the compiler that the plugin expects to find in it. */
function rxjsProject() {
  const project = newFolder();
  for (const part of ["src", "tsconfig.json"]) {
    cpSync(join(root, "benches/node_modules/rxjs", part), join(project, part), { recursive: true });
  }
  const compiler = "node_modules/typescript";
  cpSync(join(root, "fixtures", compiler), join(project, compiler), { recursive: true });
  return project;
}

export const definition = {
  workspace: rxjsProject(),
  plugin: join(root, "fixtures/plugins/goto-definition"),
  tool: "goto_definition",
  input: { file: "src/internal/operators/map.ts", line: 48, column: 10 },
};

/** The same call to Cline's own plugin, which finds every name on the line. */
export function realDefinition() {
  const plugin = realPlugin("typescript-lsp-plugin");
  const input = { file: join(definition.workspace, definition.input.file), line: 48 };
  return plugin && { ...definition, plugin, input };
}
