import { op_clinch_note_spawn } from "ext:core/ops";

/** A shell is reported with its command, as its name says little. */
export function noteSpawn(file: string, args: string[]): void {
  const hasCommand = /^-\w*c$/.test(args[0] ?? "") && file.endsWith("sh");
  op_clinch_note_spawn(hasCommand ? `${file} ${args[0]} ${args[1]}`.slice(0, 200) : file);
}
