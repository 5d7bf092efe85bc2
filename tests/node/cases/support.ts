import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import type { AddressInfo, Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

export function newFolder(): string {
  return mkdtempSync(join(tmpdir(), "case-"));
}

/** Gives the path of a new CommonJS file. */
export function script(code: string): string {
  const path = join(newFolder(), "script.cjs");
  writeFileSync(path, code);
  return path;
}

export async function listen(server: Server): Promise<{ host: string; port: number }> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { host: "127.0.0.1", port: (server.address() as AddressInfo).port };
}

/** Gives the next error that nothing catches. */
export function nextUncaught(): Promise<Error> {
  return new Promise((resolve) => process.once("uncaughtException", resolve));
}
