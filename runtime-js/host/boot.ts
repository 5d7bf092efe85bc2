// What is left to do on the main thread once Deno's runtime has started.

import { internals } from "ext:core/mod.js";

export function finishBoot(): void {
  startProcess();
  hideBrowserGlobals();
}

/** `node:process` does this as it is evaluated, but cannot while a snapshot is made. */
function startProcess(): void {
  const given = internals.__nodeBootstrapArgs;
  if (!given) return;
  const { argv0, denoArgs, denoVersion, nodeDebug } = given;
  internals.__bootstrapNodeProcess?.(argv0, denoArgs, denoVersion, nodeDebug ?? "");
}

/** Removes globals that neither Node nor Bun has, since code that finds one expects a browser. */
function hideBrowserGlobals(): void {
  const names = ["caches", "close", "closed", "localStorage", "location", "name", "sessionStorage"];
  for (const name of names) Reflect.deleteProperty(globalThis, name);
}
