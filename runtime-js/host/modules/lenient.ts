// Runs the modules that `crates/worker/src/compile` has compiled, with the semantics that plugins know
// from jiti. Their dependencies are left to the runtime's own `import` and `require`.

import { type CompiledModule, op_clinch_compile } from "ext:core/ops";
import { withReason } from "../failure.ts";
import {
  type CommonJsModule,
  commonJs,
  nodeModule,
  requireHostModule,
  testModules,
} from "./builtins.ts";
import { isBunModule, requireBunModule } from "./bun.ts";
import { dirname, ModuleContext, type Request } from "./context.ts";
import { type Namespace, namespaceOf } from "./interop.ts";

/** A namespace is wrapped in an object, because one that exports `then` must not be awaited. */
export interface Loaded {
  namespace: Namespace;
}

const instances = new Map<string, Instance>();

/** One evaluation of a compiled module. Its body yields each import, and is sent the namespace. */
class Instance implements Loaded {
  readonly module: CommonJsModule;
  /** Settles when an asynchronous evaluation ends. */
  evaluation?: Promise<void>;
  /** The imports that this module is waiting for. */
  readonly #blockedOn = new Set<Instance>();
  readonly #compiled: CompiledModule;
  readonly #url: string;
  readonly #path: string;
  readonly #esmExports?: Namespace;

  constructor(compiled: CompiledModule, url: string, path: string, module?: CommonJsModule) {
    this.#compiled = compiled;
    this.#url = url;
    this.#path = path;
    this.module = module ?? (compiled.usesCommonJs ? createModule(path) : { exports: {} });
    if (compiled.esm) {
      this.#esmExports = Object.defineProperty({}, "__esModule", { value: true });
      this.module.exports = this.#esmExports;
    }
    instances.set(url, this);
  }

  get namespace(): Namespace {
    const { exports } = this.module;
    return this.#esmExports && exports === this.#esmExports
      ? this.#esmExports
      : namespaceOf(exports);
  }

  /** Waits until `other` has been evaluated, unless that would close a cycle. */
  async waitFor(other: Instance): Promise<void> {
    if (other.#reaches(this)) return;
    this.#blockedOn.add(other);
    try {
      await other.evaluation;
    } finally {
      this.#blockedOn.delete(other);
    }
  }

  #reaches(other: Instance): boolean {
    return this === other || [...this.#blockedOn].some((next) => next.#reaches(other));
  }

  evaluateSync(): void {
    try {
      if (this.#compiled.awaits) throw cannotRequire(this.#path);
      const body = this.#start() as Generator<Request>;
      let step = body.next();
      while (!step.done) step = body.next(loadSync(step.value).namespace);
      this.module.loaded = true;
    } catch (error) {
      instances.delete(this.#url);
      throw error;
    }
  }

  async evaluate(): Promise<void> {
    try {
      // Yielding lets the importer note that it waits for this module, which may import it in turn.
      await undefined;
      const body = this.#start() as Generator<Request> | AsyncGenerator<Request>;
      let step = await body.next();
      while (!step.done) step = await body.next((await load(step.value, this)).namespace);
      this.module.loaded = true;
    } catch (error) {
      instances.delete(this.#url);
      throw error;
    }
  }

  #start(): Generator<unknown> | AsyncGenerator<unknown> {
    const [url, path] = [this.#url, this.#path];
    const { exports } = this.module;
    const require = this.#compiled.usesCommonJs ? commonJs().createRequire(path) : undefined;
    // A top-level `await import()` blocks this module just as a static import does.
    const context = new ModuleContext({ url, path }, exports as Namespace, (request) =>
      load(request, this.module.loaded ? undefined : this),
    );
    const { instantiate } = this.#compiled;
    const body = instantiate(exports, require, this.module, path, dirname(path), context);
    return body.call(this.#compiled.esm ? undefined : exports);
  }
}

export async function load(request: Request, importer?: Instance): Promise<Loaded> {
  const { url, path, esm } = request;
  const text = asText(request);
  if (text) return text;
  let instance = instances.get(url);
  if (!instance && path) {
    instance = instantiate(url, path);
    if (instance) instance.evaluation = instance.evaluate();
  }
  if (!instance) {
    return { namespace: builtIn(url) ?? (path && !esm ? required(path) : await import(url)) };
  }
  await (importer ? importer.waitFor(instance) : instance.evaluation);
  return instance;
}

function loadSync(request: Request): Loaded {
  const { url, path } = request;
  const text = asText(request);
  if (text) return text;
  if (!path) {
    const namespace = builtIn(url);
    if (!namespace) throw cannotRequire(url);
    return { namespace };
  }
  const known = instances.get(url);
  if (known) return known;
  const instance = instantiate(url, path);
  instance?.evaluateSync();
  return instance ?? { namespace: required(path) };
}

/**
 * Runs the file as the given CommonJS module. Returns false if clinch does not compile that file.
 */
export function requireCompiled(module: CommonJsModule, path: string): boolean {
  const compiled = compile(path);
  if (!compiled) return false;
  const known = instances.get(compiled.url);
  if (known) module.exports = known.module.exports;
  else new Instance(compiled, compiled.url, path, module).evaluateSync();
  return true;
}

function instantiate(url: string, path: string): Instance | undefined {
  const compiled = compile(path);
  return compiled ? new Instance(compiled, url, path) : undefined;
}

function compile(path: string): CompiledModule | null {
  try {
    return op_clinch_compile(path);
  } catch (error) {
    // Only the `SyntaxError` of `crates/worker/src/compile` has a description.
    const { description } = error as { description?: string };
    throw description ? withReason(error, { type: "syntaxError", description }) : error;
  }
}

/** As in Bun, a file of prose needs no attribute. Markdown is not turned into HTML, though. */
function asText({ path, attributes }: Request): Loaded | undefined {
  if (!path || !(attributes?.type === "text" || /\.(markdown|md|text|txt)$/.test(path))) return;
  const bytes = nodeModule<typeof import("node:fs")>("node:fs").readFileSync(path);
  return { namespace: { default: new TextDecoder().decode(bytes) } };
}

function builtIn(url: string): Namespace | undefined {
  if (isBunModule(url)) return namespaceOf(requireBunModule(url));
  if (testModules.has(url)) return namespaceOf(testModules.get(url));
  if (url.startsWith("clinch:")) return requireHostModule(url.slice("clinch:".length)) as Namespace;
  if (url === "node:module") return namespaceOf(commonJs());
  return url.startsWith("node:") ? namespaceOf(nodeModule(url)) : undefined;
}

function required(path: string): Namespace {
  return namespaceOf(commonJs()._load(path));
}

function createModule(path: string): CommonJsModule {
  const Module = commonJs();
  const paths = Module._nodeModulePaths(dirname(path));
  return Object.assign(new Module(path), { filename: path, paths });
}

function cannotRequire(module: string): Error {
  const message = `require() cannot wait for ${module}, which loads asynchronously; use import()`;
  return Object.assign(new Error(message), { code: "ERR_REQUIRE_ASYNC_MODULE" });
}
