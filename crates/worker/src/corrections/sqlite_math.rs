//! SQL's math functions, which Node's SQLite has and Deno's is compiled without.
//!
//! SQLite's own need a compiler flag, which Cargo takes only from the environment or from a
//! checkout's settings. An install from git would lack it.

use std::ffi::{CStr, c_char, c_int};
use std::{f64, ptr, slice};

use deno_runtime::deno_webstorage::rusqlite::ffi::{
    self, sqlite3, sqlite3_api_routines, sqlite3_context, sqlite3_value,
};

// Rust's own are formulas, which differ from C's in the last digits.
unsafe extern "C" {
    safe fn acosh(x: f64) -> f64;
    safe fn asinh(x: f64) -> f64;
    safe fn atanh(x: f64) -> f64;
}

/// A result of NaN becomes `NULL`.
#[derive(Clone, Copy)]
enum Function {
    Constant(f64),
    /// It leaves an integer as it is.
    Rounding(fn(f64) -> f64),
    Unary(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
}

use Function::{Binary, Constant, Rounding, Unary};

static FUNCTIONS: &[(&CStr, Function)] = &[
    (c"acos", Unary(f64::acos)),
    (c"acosh", Unary(|x| acosh(x))),
    (c"asin", Unary(f64::asin)),
    (c"asinh", Unary(|x| asinh(x))),
    (c"atan", Unary(f64::atan)),
    (c"atan2", Binary(f64::atan2)),
    (c"atanh", Unary(|x| atanh(x))),
    (c"ceil", Rounding(f64::ceil)),
    (c"ceiling", Rounding(f64::ceil)),
    (c"cos", Unary(f64::cos)),
    (c"cosh", Unary(f64::cosh)),
    (c"degrees", Unary(f64::to_degrees)),
    (c"exp", Unary(f64::exp)),
    (c"floor", Rounding(f64::floor)),
    (c"ln", Unary(|x| positive(x).ln())),
    (c"log", Unary(|x| positive(x).log10())),
    (c"log", Binary(|b, x| positive(x).ln() / positive(b.ln()))),
    (c"log10", Unary(|x| positive(x).log10())),
    (c"log2", Unary(|x| positive(x).log2())),
    (c"mod", Binary(|x, y| x % y)),
    (c"pi", Constant(f64::consts::PI)),
    (c"pow", Binary(f64::powf)),
    (c"power", Binary(f64::powf)),
    (c"radians", Unary(f64::to_radians)),
    (c"sin", Unary(f64::sin)),
    (c"sinh", Unary(f64::sinh)),
    (c"sqrt", Unary(f64::sqrt)),
    (c"tan", Unary(f64::tan)),
    (c"tanh", Unary(f64::tanh)),
    (c"trunc", Rounding(f64::trunc)),
];

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

/// Gives the functions to each database that is opened from now on.
pub fn install() {
    // SAFETY: SQLite locks its list of extensions, and ignores one that it has.
    unsafe { ffi::sqlite3_auto_extension(Some(define_all)) };
}

unsafe extern "C" fn define_all(
    database: *mut sqlite3,
    _: *mut *mut c_char,
    _: *const sqlite3_api_routines,
) -> c_int {
    // These flags admit them to indexes, generated columns and triggers.
    let flags = ffi::SQLITE_UTF8 | ffi::SQLITE_DETERMINISTIC | ffi::SQLITE_INNOCUOUS;
    let mut statuses = FUNCTIONS.iter().map(|(name, function)| {
        let arity = match function {
            Constant(_) => 0,
            Rounding(_) | Unary(_) => 1,
            Binary(_) => 2,
        };
        let (name, data) = (name.as_ptr(), ptr::from_ref(function).cast_mut().cast());
        // SAFETY: SQLite passes an open database, and the name and the data are static.
        unsafe {
            ffi::sqlite3_create_function_v2(
                database,
                name,
                arity,
                flags,
                data,
                Some(call),
                None,
                None,
                None,
            )
        }
    });
    let failure = statuses.find(|status| *status != ffi::SQLITE_OK);
    failure.unwrap_or(ffi::SQLITE_OK)
}

unsafe extern "C" fn call(
    context: *mut sqlite3_context,
    count: c_int,
    values: *mut *mut sqlite3_value,
) {
    // SAFETY: the data and the number of values are those that `define_all` gave.
    unsafe {
        let values = match count {
            0 => &[],
            _ => slice::from_raw_parts(values, count as usize),
        };
        let kind = |value| ffi::sqlite3_value_numeric_type(value);
        let is_number = |value| matches!(kind(value), ffi::SQLITE_INTEGER | ffi::SQLITE_FLOAT);
        if !values.iter().copied().all(is_number) {
            return;
        }
        let number = |index: usize| ffi::sqlite3_value_double(values[index]);
        let result = match *ffi::sqlite3_user_data(context).cast::<Function>() {
            Constant(constant) => constant,
            Rounding(_) if kind(values[0]) == ffi::SQLITE_INTEGER => {
                return ffi::sqlite3_result_value(context, values[0]);
            }
            Rounding(function) | Unary(function) => function(number(0)),
            Binary(function) => function(number(0), number(1)),
        };
        ffi::sqlite3_result_double(context, result);
    }
}
