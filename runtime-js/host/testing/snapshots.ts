// `t.assert.snapshot` and `t.assert.fileSnapshot`, with files that Node can read and write too.

import { nodeModule } from "../modules/builtins.ts";

type Serializer = (value: never) => unknown;

export interface SnapshotOptions {
  serializers?: Serializer[];
}

const REMEDY = "write it with `clinch plugin test --update-snapshots`";

export class Snapshots {
  /** The `snapshot` export of `node:test`. */
  readonly settings = {
    setDefaultSnapshotSerializers: (serializers: Serializer[]) => {
      this.#serializers = checked(serializers);
    },
    setResolveSnapshotPath: (resolve: (testFile: string) => string) => {
      if (typeof resolve !== "function") throw new TypeError("it takes a function");
      this.#resolvePath = resolve;
    },
  };

  readonly #testFile: string;
  readonly #updates: boolean;
  readonly #counts = new Map<string, number>();
  readonly #taken = new Map<string, string>();
  readonly #wholeFiles = new Map<string, string>();
  #stored?: Map<string, string>;
  #serializers: Serializer[] = [(value) => JSON.stringify(value, null, 2)];
  #resolvePath = (testFile: string) => `${testFile}.snapshot`;

  constructor(testFile: string, updates: boolean) {
    this.#testFile = testFile;
    this.#updates = updates;
  }

  assert(testName: string, value: unknown, options?: SnapshotOptions): void {
    const text = `\n${this.#serialize(value, options)}\n`;
    const count = (this.#counts.get(testName) ?? 0) + 1;
    this.#counts.set(testName, count);
    const key = `${testName} ${count}`;
    if (this.#updates) return void this.#taken.set(key, text);
    this.#stored ??= parse(this.#path());
    const expected = this.#stored.get(key);
    if (expected === undefined) throw new Error(`there is no snapshot "${key}"; ${REMEDY}`);
    compare(text, expected);
  }

  assertFile(value: unknown, path: string, options?: SnapshotOptions): void {
    if (typeof path !== "string") throw new TypeError("fileSnapshot takes a value and a path");
    const text = this.#serialize(value, options);
    if (this.#updates) return void this.#wholeFiles.set(absolute(path), text);
    const expected = read(path);
    if (expected === undefined) throw new Error(`there is no snapshot ${path}; ${REMEDY}`);
    // git may have changed the line endings.
    compare(text, text.includes("\r") ? expected : expected.replaceAll("\r\n", "\n"));
  }

  /** The files to write. A snapshot that no test took is dropped only if every test has passed. */
  files(isComplete: boolean): Map<string, string> {
    if (this.#taken.size === 0) return this.#wholeFiles;
    const all = new Map([...(isComplete ? [] : parse(this.#path())), ...this.#taken]);
    const entries = [...all].map(
      ([key, text]) => `exports[${template(key, /["\n]/g)}] = ${template(text)};\n`,
    );
    return new Map([...this.#wholeFiles, [this.#path(), entries.sort().join("\n")]]);
  }

  #path(): string {
    return absolute(this.#resolvePath(this.#testFile));
  }

  #serialize(value: unknown, { serializers = this.#serializers }: SnapshotOptions = {}): string {
    return String(checked(serializers).reduce((text, next) => next(text as never), value));
  }
}

function checked(serializers: Serializer[]): Serializer[] {
  if (Array.isArray(serializers) && serializers.every((each) => typeof each === "function")) {
    return serializers;
  }
  throw new TypeError("`serializers` must be a list of functions");
}

function compare(actual: string, expected: string): void {
  try {
    nodeModule<{ strictEqual(a: string, b: string): void }>("node:assert").strictEqual(
      actual,
      expected,
    );
  } catch (error) {
    const difference = (error as Error).message.replace(/^.*\n/, "").trimEnd();
    const message = `it differs from the snapshot; if that is right, ${REMEDY}\n${difference}`;
    throw Object.assign(error as Error, { message });
  }
}

/** A snapshot file is a script that fills in `exports`. */
function parse(path: string): Map<string, string> {
  const [source, exports] = [read(path) ?? "", Object.create(null)];
  try {
    new Function("exports", source)(exports);
  } catch (cause) {
    throw new Error(`${path} is not a snapshot file; delete it, and ${REMEDY}`, { cause });
  }
  return new Map(Object.entries(exports));
}

/** Writes a template literal. A bare carriage return would be read back as a line feed. */
function template(text: string, alsoEscaped?: RegExp): string {
  const asInJson = (found: string) => JSON.stringify(found).slice(1, -1);
  const escaped = text.replace(/\\|`|\$\{/g, "\\$&").replace(/\r|\p{Surrogate}/gu, asInJson);
  return `\`${alsoEscaped ? escaped.replace(alsoEscaped, asInJson) : escaped}\``;
}

function read(path: string): string | undefined {
  const fs = nodeModule<typeof import("node:fs")>("node:fs");
  // The decoder drops a byte order mark.
  return fs.existsSync(path) ? new TextDecoder().decode(fs.readFileSync(path)) : undefined;
}

function absolute(path: string): string {
  return nodeModule<typeof import("node:path")>("node:path").resolve(path);
}
