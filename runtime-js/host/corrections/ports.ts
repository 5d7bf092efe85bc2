import { core as declaredCore } from "ext:core/mod.js";
import { op_clinch_port_ready, op_message_port_recv_message_sync } from "ext:core/ops";

const core = declaredCore as unknown as {
  loadExtScript<Exports>(specifier: string): Exports;
  unrefOpPromise(promise: Promise<unknown>): void;
};

interface Port extends EventTarget {
  close(callback?: () => void): void;
  hasRef(): boolean;
  start(): void;
  [field: symbol]: unknown;
}

interface WebPorts {
  MessagePortPrototype: object;
  nodeWorkerThreadCloseCb: symbol;
  nodeWorkerThreadCloseCbInvoked: symbol;
  deserializeJsMessageData(data: object): [message: unknown, transferred: (object | null)[]];
  getMessagePortId(port: Port): number | null;
}

interface WebEvents {
  listenerCount(target: EventTarget, type: string): number;
}

const web = () => core.loadExtScript<WebPorts>("ext:deno_web/13_message_port.js");

/** Gives a port a `start` that leaves each message in the queue until the moment of its delivery. */
export function startInPlace(port: Port): void {
  let isStarted = false;
  port.start = () => {
    if (isStarted) return;
    isStarted = true;
    void deliverAll(port, () => {
      isStarted = false;
    });
  };
  const { addEventListener } = port;
  // Assigning would fail if the prototype were frozen.
  Object.defineProperty(port, "addEventListener", {
    configurable: true,
    writable: true,
    value(...args: Parameters<typeof addEventListener>) {
      addEventListener.apply(port, args);
      if (args[0] === "message") port.start();
    },
  });
  // Deno's `close` delivers until the queue is empty, which it never is if a listener refills it.
  const { close } = port;
  let isClosing = false;
  port.close = (callback) => {
    if (!isClosing) {
      isClosing = true;
      for (const data of takeAll(port)) port.dispatchEvent(eventOf(data));
    }
    takeAll(port);
    close.call(port, callback);
  };
}

function takeAll(port: Port): object[] {
  const id = web().getMessagePortId(port);
  const all: object[] = [];
  while (id !== null) {
    const data = op_message_port_recv_message_sync(id);
    if (!data) break;
    all.push(data);
  }
  return all;
}

/** Deno's `ref` and `unref` act on the promise in this field of a port. */
let waitField: symbol | undefined;

async function deliverAll(port: Port, onUnheard: () => void): Promise<void> {
  const { listenerCount } = core.loadExtScript<WebEvents>("ext:deno_web/02_event.js");
  const { getMessagePortId, nodeWorkerThreadCloseCb, nodeWorkerThreadCloseCbInvoked } = web();
  waitField ??= findWaitField();
  for (let id = getMessagePortId(port); id !== null; id = getMessagePortId(port)) {
    const ready = op_clinch_port_ready(id);
    port[waitField] = ready;
    if (!port.hasRef()) core.unrefOpPromise(ready);
    const isOpen = await ready;
    port[waitField] = undefined;
    if (getMessagePortId(port) === null) return;
    if (!isOpen) {
      port[nodeWorkerThreadCloseCbInvoked] = true;
      return (port[nodeWorkerThreadCloseCb] as () => void)();
    }
    if (listenerCount(port, "message") === 0) return onUnheard();
    const data = op_message_port_recv_message_sync(id);
    if (data) port.dispatchEvent(eventOf(data));
    // Code that awaits one message at a time must be listening again before the next.
    await new Promise<void>((resolve) => queueMicrotask(resolve));
  }
}

/** Deno keeps the symbol to itself, and sets the field when one of the web's ports starts. */
function findWaitField(): symbol {
  const { MessageChannel } = core.loadExtScript<typeof globalThis>(
    "ext:deno_web/13_message_port.js",
  );
  const { port1, port2 } = new MessageChannel();
  port1.start();
  const fields = Object.getOwnPropertySymbols(port1);
  port1.close();
  port2.close();
  return fields.find(({ description }) => description === "dataPromise") as symbol;
}

function eventOf(serialized: object): Event {
  const { deserializeJsMessageData, MessagePortPrototype } = web();
  try {
    const [data, transferred] = deserializeJsMessageData(serialized);
    const ports = transferred.filter(
      (it) => it && Object.getPrototypeOf(it) === MessagePortPrototype,
    );
    // The constructor would turn `undefined` into `null`.
    return Object.assign(new MessageEvent("message", { ports: ports as never[] }), { data });
  } catch (error) {
    return new MessageEvent("messageerror", { data: error });
  }
}
