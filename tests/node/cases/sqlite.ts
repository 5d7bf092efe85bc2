import assert from "node:assert/strict";
import { statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { pathToFileURL } from "node:url";
import { newFolder } from "./support.ts";

const value = (database: DatabaseSync, expression: string) =>
  database.prepare(`SELECT ${expression} AS it`).get()?.it;

export function vacuumShrinksAFile() {
  const path = join(newFolder(), "a.db");
  const database = new DatabaseSync(path);
  // What is kept exceeds SQLite's cache, so the copy needs a temporary file.
  database.exec("CREATE TABLE t (a); INSERT INTO t VALUES (zeroblob(8e6)), (zeroblob(8e6))");
  database.exec("DELETE FROM t WHERE rowid = 1; VACUUM");
  assert.equal(Math.round(statSync(path).size / 1e6), 8);
}

export function aCopyCanBeAttached() {
  const copy = join(newFolder(), "copy.db");
  const database = new DatabaseSync(":memory:", { open: false });
  database.open();
  database.exec(`CREATE TABLE t (a); INSERT INTO t VALUES (1); VACUUM INTO '${copy}'`);
  database.exec(`ATTACH '${copy}' AS copy; INSERT INTO copy.t VALUES (2)`);
  assert.equal(value(new DatabaseSync(copy), "(SELECT sum(a) FROM t)"), 3);
}

export function aPathMayHaveALinkOrBeAUrl() {
  const link = join(newFolder(), "link");
  symlinkSync(newFolder(), link);
  const path = join(link, "a b.db");
  new DatabaseSync(path).exec("CREATE TABLE t AS SELECT 1 AS a");
  for (const location of [path, pathToFileURL(path)]) {
    for (const readOnly of [true, false]) {
      assert.equal(value(new DatabaseSync(location, { readOnly }), "(SELECT a FROM t)"), 1);
    }
  }
}

export function thereAreMathFunctions() {
  const database = new DatabaseSync(":memory:");
  const near = (expression: string, expected: number) =>
    assert.ok(Math.abs(Number(value(database, expression)) - expected) < 1e-12, expression);
  const alike = "acos asin asinh atan atanh cos cosh exp log10 log2 sin sinh sqrt tan tanh";
  for (const name of alike.split(" ")) near(`${name}(0.3)`, Reflect.get(Math, name)(0.3));
  const expected = {
    "acosh(2)": Math.acosh(2),
    "atan2(1, 2)": Math.atan2(1, 2),
    "ln('3')": Math.log(3),
    "log(1000)": 3,
    "log(2, 32)": 5,
    "pow(2, 3) + power(3, 2)": 17,
    "mod(-7.5, 2)": -1.5,
    "degrees(pi())": 180,
    "radians(90)": Math.PI / 2,
    "ceil(1.2) + ceiling(1.2)": 4,
    "floor(-1.2)": -2,
    "trunc(-1.8)": -1,
  };
  for (const [expression, result] of Object.entries(expected)) near(expression, result);
  const undefinedFor = ["ln(0)", "log(1, 5)", "sqrt(-1)", "mod(1, 0)", "exp('a')", "pow(2, NULL)"];
  for (const expression of undefinedFor)
    assert.equal(value(database, expression), null, expression);
  assert.equal(value(database, "typeof(ceil('2')) || typeof(ceil(2.0))"), "integerreal");
  database.exec("PRAGMA trusted_schema = OFF; CREATE TABLE t (a); CREATE INDEX i ON t (ln(a))");
}
