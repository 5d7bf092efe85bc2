// Runs the official suite, which fails too if a scenario that is listed as inapplicable passes.

import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { fixture, kitchen, listen } from "./support.mjs";

const server = await listen([...kitchen, "--plugin", fixture("serve/conformance.ts")]);
const baseline = resolve(import.meta.dirname, "inapplicable.yml");
const args = ["--url", server.url.href, "--suite", "all", "--expected-failures", baseline];
execFileSync("conformance", ["server", ...args], { stdio: "inherit" });
await server.stop();
