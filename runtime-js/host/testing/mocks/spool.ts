// The folder through which a plugin's processes call the mocks in a test's process. Files serve a
// shell script as well as JavaScript, and a caller that is blocked or still loading.
//
// A call is the files `<id>.<part>`. A part is whole once the mark that follows it exists:
//
//   the caller writes   `request`, then the mark `fetch` or `program`
//   the test may write  the mark `waiting`, if its mock has not answered at once
//   the test writes     the answer's parts, then the mark `done`

import { nodeModule } from "../../modules/builtins.ts";

export interface SpooledRequest {
  url: string;
  method: string;
  headers: [string, string][];
}

export interface SpooledResponse {
  /** This is 0 for a network error. */
  status: number;
  statusText: string;
  headers: [string, string][];
}

export class SpooledCall {
  readonly #fs = nodeModule<typeof import("node:fs")>("node:fs");
  readonly #stem: string;

  constructor(folder: string, id: string) {
    this.#stem = `${folder}/${id}`;
  }

  has(part: string): boolean {
    return this.#fs.existsSync(`${this.#stem}.${part}`);
  }

  bytes(part: string): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.#fs.readFileSync(`${this.#stem}.${part}`));
  }

  text(part: string): string {
    return this.#fs.readFileSync(`${this.#stem}.${part}`, "utf8");
  }

  write(part: string, contents: string | Uint8Array = ""): void {
    this.#fs.writeFileSync(`${this.#stem}.${part}`, contents);
  }

  remove(...parts: string[]): void {
    for (const part of parts) this.#fs.rmSync(`${this.#stem}.${part}`, { force: true });
  }
}
