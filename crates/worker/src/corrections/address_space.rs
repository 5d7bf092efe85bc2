//! Fits V8 under a limit on address space (`ulimit -v`). With no limit, nothing here has an effect.
//!
//! The V8 library that Deno uses asks for 48 GiB at its start, to place a heap for C++ objects that
//! seldom holds a megabyte, and has no setting for less. Under a limit it is given the address of an
//! empty range, of which only the start is mapped. It fills that heap from the start, and would take
//! the end of the mapping for a lack of memory.

use std::ffi::c_char;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use deno_core::v8;
use rustix::process::{Resource, getrlimit};

const MINIMUM: u64 = 1 << 30;
const REMEDY: &str = "raise it or set it to `unlimited` where clinch is started";

/// The limit in bytes. This stays unset if there is none.
static LIMIT: OnceLock<u64> = OnceLock::new();

static HAS_RUN_OUT: AtomicBool = AtomicBool::new(false);

/// Call this before V8 starts.
pub fn prepare() -> io::Result<()> {
    let Some(limit) = getrlimit(Resource::As).current else {
        return Ok(());
    };
    if limit < MINIMUM {
        return Err(io::Error::other(format!(
            "JavaScript needs {} MiB of address space, and `ulimit -v` allows {} MiB; {REMEDY}",
            MINIMUM >> 20,
            limit >> 20
        )));
    }
    let _ = LIMIT.set(limit);
    // A WebAssembly memory reserves the most that it may grow to, or else all that it can get.
    let pages = (limit / 8).min(4 << 30) >> 16;
    v8::V8::set_flags_from_string(&format!("--wasm-max-mem-pages={pages}"));
    // Otherwise each thread reserves 64 MiB.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only changes a setting.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
    Ok(())
}

/// Shrinks the room for compiled code, which is otherwise 512 MiB for each thread.
pub fn fit(params: v8::CreateParams) -> v8::CreateParams {
    match LIMIT.get() {
        Some(limit) => {
            params.set_code_range_size_in_bytes((limit / 32).min(128 << 20) as usize >> 20 << 20)
        }
        None => params,
    }
}

/// Whether the limit has refused V8 memory since this was last asked. V8 reports that as it does a
/// full heap.
pub fn has_run_out() -> bool {
    HAS_RUN_OUT.swap(false, Ordering::Relaxed)
}

/// Has a lack of memory name the limit, in place of V8's stack trace.
pub fn explain_exhaustion(isolate: &mut v8::Isolate) {
    extern "C" fn explain(_: *const c_char, _: &v8::OomDetails) {
        let mib = LIMIT.get().map_or(0, |limit| limit >> 20);
        let _ = writeln!(
            io::stderr(),
            "out of memory, with `ulimit -v` at {mib} MiB; {REMEDY}"
        );
        // SAFETY: it ends the process. `exit` would run handlers in the middle of a collection.
        unsafe { libc::_exit(1) }
    }
    if LIMIT.get().is_some() {
        isolate.set_oom_error_handler(explain);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod reservation {
    use std::ffi::{c_int, c_void};
    use std::ops::Range;
    use std::ptr;
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::{HAS_RUN_OUT, LIMIT};

    /// V8 keeps the first third if it starts at an odd multiple of 16 GiB, and unmaps the rest. The
    /// kernel puts nothing this low unless it is asked to.
    const RANGE: Range<usize> = 16 << 30..64 << 30;

    static IS_PLACED: AtomicBool = AtomicBool::new(false);

    /// The linker binds V8's calls to this, in place of the C library's function.
    #[unsafe(no_mangle)]
    unsafe extern "C" fn mmap64(
        mut address: *mut c_void,
        mut length: usize,
        protection: c_int,
        mut flags: c_int,
        file: c_int,
        offset: i64,
    ) -> *mut c_void {
        if let Some(limit) = LIMIT.get()
            && flags & libc::MAP_FIXED == 0
        {
            let is_heap = protection == libc::PROT_NONE
                && length.next_multiple_of(1 << 30) == RANGE.len()
                && !IS_PLACED.swap(true, Ordering::Relaxed);
            if is_heap {
                address = ptr::without_provenance_mut(RANGE.start);
                length = (*limit as usize / 16).min(4 << 30);
                flags |= libc::MAP_FIXED_NOREPLACE;
            } else if address.addr() < RANGE.end {
                // V8 suggests random addresses, and the range must stay empty.
                address = ptr::null_mut();
            }
        }
        // SAFETY: the caller's arguments are changed only where no mapping can be replaced.
        let mapped = unsafe { libc::mmap(address, length, protection, flags, file, offset) };
        if mapped == libc::MAP_FAILED && LIMIT.get().is_some() {
            HAS_RUN_OUT.store(true, Ordering::Relaxed);
        }
        mapped
    }
}
