// Reads zod 4 schemas through `_zod`, the internals that zod documents for library authors.

import type { JsonSchema } from "../types.ts";
import { Constraints } from "./constraints.ts";
import { intersection } from "./intersection.ts";
import { enumeration, enumValues, literal, object, record, tuple } from "./keywords.ts";
import type { ZodParsing } from "./validate.ts";
import type { Dialect, Walker } from "./walk.ts";

interface Zod4 extends ZodParsing {
  _zod: {
    def: Definition;
    version: { minor: number };
    /** The schema that this one is a copy of. */
    parent?: Zod4;
    optin?: string;
    optout?: string;
    /** Every value that it admits, when they can be listed. */
    values?: Set<unknown>;
    pattern: RegExp;
    innerType: Zod4;
  };
  /** Only the classic API has this method. */
  meta?(): JsonSchema | undefined;
}

/** A format such as `z.email()` is a type and a check in one. */
type Definition = { checks?: { _zod: { def: Check } }[]; check?: string } & (
  | { type: "string" | "number" | "boolean" | "null" | "any" | "unknown" | "never" }
  | { type: "file" | "lazy" | "template_literal" | "success" | "transform" }
  | { type: "enum"; entries: Record<string, string | number> }
  | { type: "literal"; values: unknown[] }
  | { type: "array"; element: Zod4 }
  | { type: "tuple"; items: Zod4[]; rest?: Zod4 | null }
  | { type: "object"; shape: Record<string, Zod4>; catchall?: Zod4 }
  | { type: "record"; keyType: Zod4; valueType: Zod4; partial?: boolean }
  | { type: "union"; options: Zod4[]; inclusive?: boolean }
  | { type: "intersection"; left: Zod4; right: Zod4 }
  | { type: "pipe"; in: Zod4; out: Zod4 }
  | { type: "optional" | "nonoptional" | "nullable" | "readonly" | "promise"; innerType: Zod4 }
  | { type: "default" | "prefault"; innerType: Zod4; defaultValue: unknown }
  | { type: "catch"; innerType: Zod4; catchValue(): unknown }
);

type Check =
  | { check: "greater_than" | "less_than"; value: number; inclusive: boolean }
  | { check: "multiple_of"; value: number }
  | { check: "number_format"; format: string }
  | { check: "min_length"; minimum: number }
  | { check: "max_length"; maximum: number }
  | { check: "length_equals"; length: number }
  | {
      check: "string_format";
      format: string;
      pattern?: RegExp;
      local?: boolean;
      precision?: number;
    };

interface Registry {
  get(schema: Zod4): JsonSchema | undefined;
}

let loadLibrary: (specifier: string) => unknown[] = () => [];

/** `load` gives every copy of a module that the plugin could have imported. */
export function setLibraryLoader(load: (specifier: string) => unknown[]): void {
  loadLibrary = load;
}

export function isZod4(value: unknown): value is Zod4 {
  return typeof (value as Partial<Zod4> | null)?._zod?.def?.type === "string";
}

export const zod4: Dialect<Zod4> = { convert, metadata };

function metadata(node: Zod4): JsonSchema | undefined {
  if (node.meta) return node.meta();
  // `zod/mini` keeps metadata in a registry only. Until 4.1.13 each copy of zod had its own.
  const shared = (globalThis as { __zod_globalRegistry?: Registry }).__zod_globalRegistry;
  const found = shared?.get(node);
  if (found || node._zod.version.minor > 1) return found;
  const copies = loadLibrary("zod/v4/core") as { globalRegistry?: Registry }[];
  return copies.map((copy) => copy.globalRegistry?.get(node)).find(Boolean);
}

function convert(node: Zod4, { side, visit, unrepresentable }: Walker<Zod4>): JsonSchema {
  const { def, parent } = node._zod;
  // `describe` and `meta` make a copy, which must keep referring to an original that has an `id`.
  if (parent?._zod.def === def && metadata(parent)?.id) return visit(parent);

  const member = (inner: Zod4) => ({
    schema: visit(inner),
    optional: (side === "input" ? inner._zod.optin : inner._zod.optout) !== undefined,
  });

  switch (def.type) {
    case "string":
      return constraints(def).string();
    case "number":
      return constraints(def).number();
    case "file":
      return { ...constraints(def).string(), format: "binary", contentEncoding: "binary" };
    case "boolean":
    case "success":
      return { type: "boolean" };
    case "null":
      return { type: "null" };
    case "any":
    case "unknown":
      return {};
    case "never":
      return { not: {} };
    case "template_literal":
      return { type: "string", pattern: node._zod.pattern.source };
    case "enum":
      return enumeration(enumValues(def.entries));
    case "literal":
      return literal(def.values) ?? unrepresentable();
    case "array":
      return constraints(def).array(visit(def.element));
    case "tuple":
      return tuple(def.items.map(member), def.rest ? visit(def.rest) : undefined);
    case "object": {
      const { shape, catchall } = def;
      // Unlisted keys are stripped by default: welcome in the input, absent from the output.
      const closed = catchall ? catchall._zod.def.type === "never" : side === "output";
      return object(
        Object.entries(shape).map(([key, inner]) => [key, member(inner)]),
        closed ? false : catchall && visit(catchall),
      );
    }
    case "record": {
      const required = def.partial ? [] : Array.from(def.keyType._zod.values ?? [], String);
      return record(visit(def.keyType), visit(def.valueType), required);
    }
    case "union":
      return { [def.inclusive === false ? "oneOf" : "anyOf"]: def.options.map(visit) };
    case "intersection":
      return intersection(visit(def.left), visit(def.right));
    case "nullable":
      return { anyOf: [visit(def.innerType), { type: "null" }] };
    case "optional":
    case "nonoptional":
    case "promise":
      return visit(def.innerType);
    case "readonly":
      return { ...visit(def.innerType), readOnly: true };
    case "default":
      return { ...visit(def.innerType), default: def.defaultValue };
    case "prefault":
      return { ...visit(def.innerType), ...(side === "input" && { default: def.defaultValue }) };
    case "catch":
      // A fallback that is computed from the failure has no value to show.
      return { ...visit(def.innerType), ...(side === "output" && { default: def.catchValue() }) };
    case "pipe":
      // `z.preprocess` starts with a transform, which says nothing about what it accepts.
      return visit(side === "input" && def.in._zod.def.type !== "transform" ? def.in : def.out);
    case "lazy":
      return visit(node._zod.innerType);
    default:
      return unrepresentable();
  }
}

const NUMBER_RANGES: Record<string, [number, number]> = {
  safeint: [Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER],
  int32: [-(2 ** 31), 2 ** 31 - 1],
  uint32: [0, 2 ** 32 - 1],
  float32: [-3.4028234663852886e38, 3.4028234663852886e38],
  float64: [-Number.MAX_VALUE, Number.MAX_VALUE],
};

/** These formats have another name in JSON Schema, or none, which is written as "". */
const FORMAT_NAMES: Record<string, string> = {
  guid: "uuid",
  url: "uri",
  datetime: "date-time",
  json_string: "json-string",
  regex: "",
  time: "",
};

function constraints(def: Definition): Constraints {
  const result = new Constraints();
  const checks = (def.checks ?? []).map((check) => check._zod.def);
  for (const check of def.check ? [def as unknown as Check, ...checks] : checks) {
    switch (check.check) {
      case "greater_than":
        result.atLeast(check.value, check.inclusive);
        break;
      case "less_than":
        result.atMost(check.value, check.inclusive);
        break;
      case "multiple_of":
        result.divisors.add(check.value);
        break;
      case "number_format":
        result.isInteger ||= check.format.includes("int");
        result.between(...(NUMBER_RANGES[check.format] ?? [-Infinity, Infinity]));
        break;
      case "min_length":
        result.atLeast(check.minimum);
        break;
      case "max_length":
        result.atMost(check.maximum);
        break;
      case "length_equals":
        result.between(check.length, check.length);
        break;
      case "string_format": {
        // JSON Schema's `date-time` requires an offset and seconds.
        const lax = check.local || check.precision === -1;
        result.format = lax ? undefined : (FORMAT_NAMES[check.format] ?? check.format);
        if (check.format.startsWith("base64")) result.encoding = check.format;
        if (check.pattern) result.patterns.add(check.pattern.source);
        break;
      }
    }
  }
  return result;
}
