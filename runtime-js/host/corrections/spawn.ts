import { op_clinch_note_spawn } from "ext:core/ops";

export const spawns = { count: 0 };

/** A shell is reported with its command, as its name says little. */
export function noteSpawn(file: string, args: string[]): void {
  const hasCommand = /^-\w*c$/.test(args[0] ?? "") && file.endsWith("sh");
  const program = hasCommand ? `${file} ${args[0]} ${args[1]}`.slice(0, 200) : file;
  spawns.count += 1;
  op_clinch_note_spawn(program, String(new Error().stack));
}
