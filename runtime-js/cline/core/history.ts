// Sessions on disk, in the plugin's private folder: `sessions/<id>/<id>.json` holds the record,
// and `<id>.messages.json` the messages. No key is ever written.

import { safeJsonParse } from "../internal/text.ts";
import { bigIntAsText, describe, isRecord } from "../internal/values.ts";
import { resolveClineDir } from "../shared/storage.ts";
import type { SessionRecord, StoredMessage } from "./types.ts";

const VERSION = 1;
/** An id becomes a file's name. */
const ID = /^\w[\w.-]{0,127}$/;

const fs = () => process.getBuiltinModule("node:fs");
const path = () => process.getBuiltinModule("node:path");

export function pathsOf(id: string): { manifestPath: string; messagesPath: string } {
  if (!ID.test(id)) {
    throw new Error(
      `${describe(id)} cannot be a session's id; use letters, digits, ".", "_" and "-"`,
    );
  }
  const stem = path().join(root(), id, id);
  return { manifestPath: `${stem}.json`, messagesPath: `${stem}.messages.json` };
}

export function saveRecord(record: SessionRecord): void {
  write(pathsOf(record.sessionId).manifestPath, { record });
}

export function saveMessages(id: string, messages: StoredMessage[]): void {
  write(pathsOf(id).messagesPath, { messages });
}

export function loadRecord(id: string): SessionRecord | undefined {
  return ID.test(id) ? (read(pathsOf(id).manifestPath)?.record as SessionRecord) : undefined;
}

export function loadMessages(id: string): StoredMessage[] {
  const stored = ID.test(id) ? read(pathsOf(id).messagesPath) : undefined;
  return (stored?.messages as StoredMessage[]) ?? [];
}

/** Lists every session's record, newest first. */
export function loadRecords(): SessionRecord[] {
  const ids = fs().existsSync(root()) ? fs().readdirSync(root()) : [];
  const records = ids.flatMap((id) => loadRecord(id) ?? []);
  return records.sort((one, other) => Date.parse(other.startedAt) - Date.parse(one.startedAt));
}

/** Deletes a session, and says whether it existed. */
export function remove(id: string): boolean {
  const folder = ID.test(id) && path().join(root(), id);
  if (!folder || !fs().existsSync(folder)) return false;
  fs().rmSync(folder, { recursive: true });
  return true;
}

let chosenFolder: string | undefined;

/** For a plugin from which `CLINCH_PLUGIN_DATA` is to be hidden. */
export function keepHistoryIn(folder: string | undefined): void {
  chosenFolder = folder;
}

/** A script that is run by `node`, and not by a plugin, has no folder of its own. */
function root(): string {
  const own = chosenFolder ?? process.env.CLINCH_PLUGIN_DATA;
  const data = own || path().join(resolveClineDir(), "clinch");
  return path().join(data, "sessions");
}

function write(file: string, contents: object): void {
  const staged = `${file}.${process.pid}.tmp`;
  const json = JSON.stringify({ version: VERSION, ...contents }, (_, item) => bigIntAsText(item));
  fs().mkdirSync(path().dirname(file), { recursive: true, mode: 0o700 });
  fs().writeFileSync(staged, json);
  fs().renameSync(staged, file);
}

function read(file: string): Record<string, unknown> | undefined {
  if (!fs().existsSync(file)) return undefined;
  const stored = safeJsonParse(fs().readFileSync(file, "utf8"));
  if (isRecord(stored) && stored.version === VERSION) return stored;
  throw new Error(`${file} is damaged, or is from a newer clinch; delete its folder, or upgrade`);
}
