//! What a released binary may need from its system.

use super::{SCRIPTS, shell};
use crate::support::{Sandbox, assert_contains};

#[test]
fn a_binary_that_needs_more_than_ubuntu_22_04_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("library.c", "void f(void) {}");
    sandbox.write("binary.c", "void f(void); void _start(void) { f(); }");
    for (library, version, lacking) in [
        ("libc.so.6", "GLIBC_2.4", None),
        ("libm.so.6", "GLIBC_2.35", None),
        ("libc.so.6", "GLIBC_2.36", Some("GLIBC_2.36")),
        ("libc.so.6", "GLIBC_ABI_DT_RELR", Some("GLIBC_ABI_DT_RELR")),
        ("libgcc_s.so.1", "GCC_13.0.0", Some("GCC_13.0.0")),
        ("libz.so.1", "ZLIB_1.2.12", Some("ZLIB_1.2.12")),
        ("libssl.so.3", "OPENSSL_3.0.0", Some("libssl.so.3")),
    ] {
        sandbox.write("versions", format!("{version} {{ global: f; }};"));
        let line = format!(
            "cc -nostdlib -shared library.c -o library.so -Wl,-soname={library},--version-script=versions &&
            cc -nostdlib binary.c ./library.so -o binary && '{SCRIPTS}/check-linkage' binary"
        );
        let run = sandbox.run(&mut shell(&sandbox, &line), "");
        match lacking {
            Some(name) => assert_contains(run.exits(1).stderr, &format!("binary needs {name}")),
            None => drop(run.success()),
        }
    }
}
