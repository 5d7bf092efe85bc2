// Reads zod 3 schemas through `_def`. zod 3 has no JSON Schema conversion of its own.

import type { JsonSchema } from "../types.ts";
import { Constraints } from "./constraints.ts";
import { intersection } from "./intersection.ts";
import { enumeration, enumValues, literal, object, record, tuple } from "./keywords.ts";
import type { Side } from "./standard.ts";
import type { ZodParsing } from "./validate.ts";
import type { Dialect, Walker } from "./walk.ts";

interface Zod3 extends ZodParsing {
  _def: Definition;
}

type Length = { value: number } | null;

type Definition = { description?: string } & (
  | { typeName: "ZodString" | "ZodNumber"; checks: Check[] }
  | { typeName: "ZodBoolean" | "ZodNull" | "ZodAny" | "ZodUnknown" | "ZodNever" }
  | { typeName: "ZodLiteral"; value: unknown }
  | { typeName: "ZodEnum"; values: string[] }
  | { typeName: "ZodNativeEnum"; values: Record<string, string | number> }
  | { typeName: "ZodArray"; type: Zod3; minLength: Length; maxLength: Length; exactLength: Length }
  | { typeName: "ZodTuple"; items: Zod3[]; rest: Zod3 | null }
  | { typeName: "ZodObject"; shape(): Record<string, Zod3>; catchall: Zod3; unknownKeys: string }
  | { typeName: "ZodRecord"; keyType: Zod3; valueType: Zod3 }
  | { typeName: "ZodUnion" | "ZodDiscriminatedUnion"; options: Zod3[] }
  | { typeName: "ZodIntersection"; left: Zod3; right: Zod3 }
  | { typeName: "ZodOptional" | "ZodNullable" | "ZodReadonly" | "ZodCatch"; innerType: Zod3 }
  | { typeName: "ZodDefault"; innerType: Zod3; defaultValue(): unknown }
  | { typeName: "ZodBranded" | "ZodPromise"; type: Zod3 }
  | { typeName: "ZodEffects"; schema: Zod3; effect: { type: string } }
  | { typeName: "ZodPipeline"; in: Zod3; out: Zod3 }
  | { typeName: "ZodLazy"; getter(): Zod3 }
);

type Check =
  | { kind: "min" | "max"; value: number; inclusive?: boolean }
  | { kind: "length" | "multipleOf"; value: number }
  | { kind: "startsWith" | "endsWith" | "includes"; value: string }
  | { kind: "regex"; regex: RegExp }
  | { kind: "datetime"; local?: boolean }
  | { kind: "ip"; version?: string }
  | { kind: "url" | "email" | "uuid" | "date" | "duration" | "base64" | "base64url" | "int" };

export function isZod3(value: unknown): value is Zod3 {
  return typeof (value as Partial<Zod3> | null)?._def?.typeName === "string";
}

export const zod3: Dialect<Zod3> = {
  convert,
  metadata: ({ _def: { description } }) => (description ? { description } : undefined),
};

function convert({ _def: def }: Zod3, walker: Walker<Zod3>): JsonSchema {
  const { side, visit, unrepresentable } = walker;
  switch (def.typeName) {
    case "ZodString":
      return constraints(def.checks).string();
    case "ZodNumber":
      return constraints(def.checks).number();
    case "ZodBoolean":
      return { type: "boolean" };
    case "ZodNull":
      return { type: "null" };
    case "ZodAny":
    case "ZodUnknown":
      return {};
    case "ZodNever":
      return { not: {} };
    case "ZodLiteral":
      return literal([def.value]) ?? unrepresentable();
    case "ZodEnum":
      return enumeration(def.values);
    case "ZodNativeEnum":
      return enumeration(enumValues(def.values));
    case "ZodArray": {
      const length = new Constraints();
      length.between(def.minLength?.value ?? -Infinity, def.maxLength?.value ?? Infinity);
      if (def.exactLength) length.between(def.exactLength.value, def.exactLength.value);
      return length.array(visit(def.type));
    }
    case "ZodTuple": {
      // Unlike zod 4, zod 3 wants every position filled, even an optional one.
      const items = def.items.map((item) => ({ schema: visit(item), optional: false }));
      return tuple(items, def.rest ? visit(def.rest) : undefined);
    }
    case "ZodObject":
      return object(
        Object.entries(def.shape()).map(([key, inner]) => [
          key,
          { schema: visit(inner), optional: isOptional(inner, side) },
        ]),
        unlistedKeys(def, walker),
      );
    case "ZodRecord":
      return record(visit(def.keyType), visit(def.valueType));
    case "ZodUnion":
      return { anyOf: def.options.map(visit) };
    case "ZodDiscriminatedUnion":
      // `options` is a `Map` before zod 3.20.
      return { oneOf: Array.from(def.options.values(), visit) };
    case "ZodIntersection":
      return intersection(visit(def.left), visit(def.right));
    case "ZodNullable":
      return { anyOf: [visit(def.innerType), { type: "null" }] };
    case "ZodOptional":
    case "ZodCatch":
      return visit(def.innerType);
    case "ZodReadonly":
      return { ...visit(def.innerType), readOnly: true };
    case "ZodDefault":
      return { ...visit(def.innerType), default: def.defaultValue() };
    case "ZodBranded":
    case "ZodPromise":
      return visit(def.type);
    case "ZodEffects":
      if (def.effect.type === "transform" && side === "output") return unrepresentable();
      return visit(def.schema);
    case "ZodPipeline":
      return visit(side === "input" ? def.in : def.out);
    case "ZodLazy":
      return visit(def.getter());
    default:
      return unrepresentable();
  }
}

function unlistedKeys(
  { catchall, unknownKeys }: Definition & { typeName: "ZodObject" },
  { side, visit }: Walker<Zod3>,
): JsonSchema | false | undefined {
  if (catchall._def.typeName !== "ZodNever") return visit(catchall);
  if (unknownKeys === "passthrough") return {};
  return unknownKeys === "strict" || side === "output" ? false : undefined;
}

/**
 * Avoids zod's own `isOptional()`, which parses `undefined` and so runs the plugin's refinements.
 */
function isOptional({ _def: def }: Zod3, side: Side): boolean {
  switch (def.typeName) {
    case "ZodOptional":
      return true;
    case "ZodDefault":
      return side === "input";
    case "ZodNullable":
    case "ZodReadonly":
    case "ZodCatch":
      return isOptional(def.innerType, side);
    case "ZodBranded":
      return isOptional(def.type, side);
    case "ZodEffects":
      return isOptional(def.schema, side);
    case "ZodPipeline":
      return isOptional(side === "input" ? def.in : def.out, side);
    case "ZodLazy":
      return isOptional(def.getter(), side);
    case "ZodUnion":
      return def.options.some((option) => isOptional(option, side));
    default:
      return false;
  }
}

function constraints(checks: Check[]): Constraints {
  const result = new Constraints();
  for (const check of checks) {
    switch (check.kind) {
      case "min":
        result.atLeast(check.value, check.inclusive);
        break;
      case "max":
        result.atMost(check.value, check.inclusive);
        break;
      case "length":
        result.between(check.value, check.value);
        break;
      case "int":
        result.isInteger = true;
        break;
      case "multipleOf":
        result.divisors.add(check.value);
        break;
      case "regex":
        result.patterns.add(check.regex.source);
        break;
      case "startsWith":
        result.patterns.add(`^${literally(check.value)}`);
        break;
      case "endsWith":
        result.patterns.add(`${literally(check.value)}$`);
        break;
      case "includes":
        result.patterns.add(literally(check.value));
        break;
      case "email":
      case "uuid":
      case "date":
      case "duration":
        result.format = check.kind;
        break;
      case "url":
        result.format = "uri";
        break;
      case "datetime":
        if (!check.local) result.format = "date-time";
        break;
      case "ip":
        if (check.version) result.format = `ip${check.version}`;
        break;
      case "base64":
      case "base64url":
        result.encoding = check.kind;
        break;
    }
  }
  return result;
}

/**
 * Avoids `RegExp.escape`, which writes even a leading letter in hex, since a model reads the
 * result.
 */
function literally(text: string): string {
  return text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
}
