import type { JsonSchema } from "../types.ts";

/** Gathers the checks on one string, number or array. Of two bounds, the tighter one wins. */
export class Constraints {
  format: string | undefined;
  encoding: string | undefined;
  isInteger = false;
  readonly patterns = new Set<string>();
  readonly divisors = new Set<number>();
  #lower = { value: -Infinity, inclusive: true };
  #upper = { value: Infinity, inclusive: true };

  atLeast(value: number, inclusive = true): void {
    const bound = this.#lower.value;
    if (value > bound || (value === bound && !inclusive)) this.#lower = { value, inclusive };
  }

  atMost(value: number, inclusive = true): void {
    const bound = this.#upper.value;
    if (value < bound || (value === bound && !inclusive)) this.#upper = { value, inclusive };
  }

  between(lower: number, upper: number): void {
    this.atLeast(lower);
    this.atMost(upper);
  }

  string(): JsonSchema {
    const patterns = Array.from(this.patterns, (pattern) => ({ pattern }));
    return {
      type: "string",
      ...this.#range("minLength", "maxLength"),
      ...(this.format && { format: this.format }),
      ...(this.encoding && { contentEncoding: this.encoding }),
      ...(patterns.length > 1 ? { allOf: patterns } : patterns[0]),
    };
  }

  number(): JsonSchema {
    const [first, ...others] = Array.from(this.divisors, (n) => ({ multipleOf: Math.abs(n) }));
    return {
      type: this.isInteger ? "integer" : "number",
      ...this.#range(
        this.#lower.inclusive ? "minimum" : "exclusiveMinimum",
        this.#upper.inclusive ? "maximum" : "exclusiveMaximum",
      ),
      ...first,
      ...(others.length > 0 && { allOf: others }),
    };
  }

  array(items: JsonSchema): JsonSchema {
    return { type: "array", ...this.#range("minItems", "maxItems"), items };
  }

  #range(lower: string, upper: string): JsonSchema {
    return {
      ...(Number.isFinite(this.#lower.value) && { [lower]: this.#lower.value }),
      ...(Number.isFinite(this.#upper.value) && { [upper]: this.#upper.value }),
    };
  }
}
