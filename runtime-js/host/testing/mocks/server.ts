// Answers a plugin's calls of `fetch` and of programs with the mocks that a test has given.

import type * as Api from "clinch:test";
import { isRecord } from "../../../cline/index.ts";
import { encode, parse } from "../../json.ts";
import { nodeModule } from "../../modules/builtins.ts";
import { pause } from "../real-time.ts";
import { SpooledCall, type SpooledRequest, type SpooledResponse } from "./spool.ts";

type Mocks = Pick<Api.LoadOptions, "fetch" | "programs">;

/** What the plugin's process is told. */
export interface MockFolders {
  /** The spool, if `fetch` is mocked. */
  fetch?: string;
  /** The stand-ins for programs, if there are any. */
  programs?: string;
}

/** A program that hands its call to the spool beside its folder. */
const standIn = (path: string) => `#!/bin/sh
PATH='${path.replaceAll("'", "'\\''")}'
call="\${0%/*}/../spool/$$"
printf '%s\\0' "\${0##*/}" "$PWD" "$@" > "$call.request"
: > "$call.program"
until [ -e "$call.done" ]; do
  if [ -e "$call.read" ] && [ ! -e "$call.ended" ]; then cat > "$call.stdin"; : > "$call.ended"; fi
  sleep 0.01
done
read -r status < "$call.status"
cat "$call.stdout"
cat "$call.stderr" >&2
rm -f "$call".*
exit "$status"
`;

export class MockServer {
  readonly folders: MockFolders = {};
  /** Hears what a mock throws, which the plugin might swallow. */
  onError: (error: unknown) => void;
  readonly #fs = nodeModule<typeof import("node:fs")>("node:fs");
  readonly #mocks: Mocks;
  readonly #spool: string;
  #isOpen = true;

  constructor(folder: string, mocks: Mocks, onError: (error: unknown) => void) {
    const { fetch, programs } = checked(mocks);
    this.#mocks = mocks;
    this.#spool = `${folder}/spool`;
    this.onError = onError;
    if (!fetch && !programs) return;
    this.#fs.mkdirSync(this.#spool, { recursive: true });
    if (fetch) this.folders.fetch = this.#spool;
    if (programs) {
      this.folders.programs = `${folder}/bin`;
      this.#fs.mkdirSync(this.folders.programs);
      const script = standIn(process.env.PATH ?? "/usr/bin:/bin");
      for (const name of Object.keys(programs)) {
        this.#fs.writeFileSync(`${folder}/bin/${name}`, script, { mode: 0o755 });
      }
    }
    void this.#serve();
  }

  close(): void {
    this.#isOpen = false;
  }

  async #serve(): Promise<void> {
    for (; this.#isOpen; await pause()) {
      const names = this.#fs.readdirSync(this.#spool);
      // The ids of one process count up, and calls are to arrive in the order in which it made them.
      for (const name of names.sort()) {
        const [id = "", kind] = name.split(".");
        if (kind !== "fetch" && kind !== "program") continue;
        const call = new SpooledCall(this.#spool, id);
        call.remove(kind);
        void this.#answer(call, kind === "fetch" ? this.#fetch(call) : this.#run(call));
      }
    }
  }

  async #answer(call: SpooledCall, answering: Promise<void>): Promise<void> {
    const answered = answering.catch((error) => this.onError(error)).then(() => true);
    if (!(await Promise.race([answered, pause()]))) call.write("waiting");
    await answered;
    call.write("done");
  }

  async #fetch(call: SpooledCall): Promise<void> {
    const { url, method, headers }: SpooledRequest = parse(call.text("request"));
    const body = call.bytes("body");
    call.write("response", encode(headOf(Response.error())));
    const request = new Request(url, { method, headers, body: body.length > 0 ? body : null });
    const response = await this.#mocks.fetch?.(request);
    if (!(response instanceof Response)) {
      throw new TypeError(`the mock of fetch gave no Response for ${method} ${url}`);
    }
    // A mock may give the same response again.
    call.write("body", new Uint8Array(await response.clone().arrayBuffer()));
    call.write("response", encode(headOf(response)));
  }

  async #run(call: SpooledCall): Promise<void> {
    const [name = "", cwd = "", ...args] = call.text("request").split("\0").slice(0, -1);
    const reply = ({ stdout = "", stderr = "", status = 0 }: Api.ProgramResult) => {
      if (!Number.isInteger(status) || status < 0 || status > 255) {
        throw new RangeError(`the mock of ${name} gave a status that is not from 0 to 255`);
      }
      call.write("stdout", stdout);
      call.write("stderr", stderr);
      call.write("status", `${status}\n`);
    };
    const stdin = async () => {
      call.write("read");
      while (this.#isOpen && !call.has("ended")) await pause();
      return call.has("ended") ? call.text("stdin") : "";
    };
    reply({ stderr: `the mock of ${name} failed\n`, status: 1 });
    const mock = this.#mocks.programs?.[name];
    const result = typeof mock === "function" ? await mock({ args, cwd, stdin }) : mock;
    reply(programResult(name, result));
  }
}

function checked({ fetch, programs }: Mocks): Mocks {
  if (fetch !== undefined && typeof fetch !== "function") {
    throw new TypeError("`fetch` must be a function from a Request to a Response");
  }
  if (programs !== undefined && !isRecord(programs)) {
    throw new TypeError("`programs` must be an object with a mock under each program's name");
  }
  for (const [name, mock] of Object.entries(programs ?? {})) {
    if (/^\.{0,2}$|\//.test(name)) {
      throw new TypeError(`a program is mocked by its name on PATH, and "${name}" is not one`);
    }
    if (typeof mock !== "function") programResult(name, mock);
  }
  return { fetch, programs };
}

function programResult(name: string, result: unknown = {}): Api.ProgramResult {
  if (typeof result === "string") return { stdout: result };
  const isKnown = (key: string) => ["stdout", "stderr", "status"].includes(key);
  if (isRecord(result) && Object.keys(result).every(isKnown)) return result;
  throw new TypeError(`the mock of ${name} must give a string, or { stdout, stderr, status }`);
}

function headOf({ status, statusText, headers }: Response): SpooledResponse {
  return { status, statusText, headers: [...headers] };
}
