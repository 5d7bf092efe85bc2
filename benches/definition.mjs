// The go-to-definition call that several benchmarks time.

import { cpSync } from "node:fs";
import { join } from "node:path";
import { newFolder, root } from "./common.mjs";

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
  target: 3.5,
};
