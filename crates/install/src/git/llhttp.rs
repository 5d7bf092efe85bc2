//! Lets libgit2 work with Deno's copy of the HTTP parser.
//!
//! libgit2 bundles llhttp 9.2 and `deno_node` bundles 9.3, under the same symbols, and only Deno's
//! is linked. Its table of callbacks has two more slots, so given libgit2's table it calls the wrong
//! functions and crashes. libgit2 runs the parser through one function, alone in its object file;
//! the linker takes this one instead, which translates the table.
//!
//! Delete this when both bundle the same version, which the tests of git over https will show.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

const SLOTS_IN_9_2: usize = 23;
/// Where 9.3 has `on_protocol` and `on_protocol_complete`.
const NEW_SLOTS: [usize; 2] = [1, 13];
const HPE_OK: c_int = 0;
const HPE_PAUSED_UPGRADE: c_int = 22;

/// `llhttp_t`, which is the same in both.
#[repr(C)]
struct Parser {
    _pointers_and_ints: [usize; 8],
    _content_length: u64,
    _flags: [u8; 16],
    settings: *const *const c_void,
}

unsafe extern "C" {
    fn llhttp_execute(parser: *mut Parser, data: *const c_char, length: usize) -> c_int;
    fn llhttp_finish(parser: *mut Parser) -> c_int;
    fn llhttp_get_error_pos(parser: *const Parser) -> *const c_char;
    fn llhttp_resume_after_upgrade(parser: *mut Parser);
}

/// Returns how many bytes were parsed.
#[unsafe(no_mangle)]
unsafe extern "C" fn git_http_parser_execute(
    parser: *mut Parser,
    data: *const c_char,
    length: usize,
) -> usize {
    // SAFETY: libgit2 passes a parser that it set up with a 9.2 table, and `length` bytes of data.
    // The parser reads the translated table only during the call.
    unsafe {
        let original = (*parser).settings;
        let mut table = [ptr::null(); SLOTS_IN_9_2 + NEW_SLOTS.len()];
        let slots = (0..table.len()).filter(|slot| !NEW_SLOTS.contains(slot));
        for (old, new) in slots.enumerate() {
            table[new] = *original.add(old);
        }
        (*parser).settings = table.as_ptr();
        let error = match data.is_null() || length == 0 {
            true => llhttp_finish(parser),
            false => llhttp_execute(parser, data, length),
        };
        (*parser).settings = original;

        if error == HPE_OK {
            return length;
        }
        let parsed = llhttp_get_error_pos(parser)
            .addr()
            .wrapping_sub(data.addr());
        if error == HPE_PAUSED_UPGRADE {
            llhttp_resume_after_upgrade(parser);
        }
        parsed
    }
}
