// Replaces a plugin's `fetch` with one that the test's mock answers.

import { encode, parse } from "../../json.ts";
import { SpooledCall, type SpooledResponse } from "../mocks/spool.ts";
import { pause } from "../real-time.ts";

export class MockedFetch {
  /** The requests that have no answer yet, and whether the mock is holding each back. */
  readonly #pending = new Map<SpooledCall, boolean>();
  readonly #spool: string;
  #count = 0;

  constructor(spool: string) {
    this.#spool = spool;
    const real = globalThis.fetch;
    globalThis.fetch = async (input, init) => {
      const request = new Request(input, init);
      return /^https?:/.test(request.url) ? this.#send(request) : real(request);
    };
  }

  /** Whether an answer is on its way, which will come with no help from the test. */
  get isBusy(): boolean {
    return [...this.#pending.values()].includes(false);
  }

  get isHeldBack(): boolean {
    return [...this.#pending.values()].includes(true);
  }

  async #send(request: Request): Promise<Response> {
    const { url, method, headers, signal } = request;
    const id = `${process.pid}-${String(++this.#count).padStart(9, "0")}`;
    const call = new SpooledCall(this.#spool, id);
    this.#pending.set(call, false);
    try {
      signal.throwIfAborted();
      call.write("body", new Uint8Array(await request.arrayBuffer()));
      call.write("request", encode({ url, method, headers: [...headers] }));
      call.write("fetch");
      while (!call.has("done")) {
        this.#pending.set(call, call.has("waiting"));
        await pause();
        signal.throwIfAborted();
      }
    } finally {
      this.#pending.delete(call);
    }
    const head: SpooledResponse = parse(call.text("response"));
    const body = call.bytes("body");
    call.remove("request", "body", "waiting", "response", "done");
    if (head.status === 0) throw new TypeError("fetch failed");
    const response = new Response(body.length > 0 ? body : null, head);
    return Object.defineProperty(response, "url", { value: url });
  }
}
