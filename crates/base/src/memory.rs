//! Has the C library give freed memory back to the system. Left alone, glibc keeps up to 64 MiB for
//! each thread once it has seen one large block.

/// Call it before any thread starts.
pub fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: these take no pointer.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        // Each thread's arena keeps up to this much, which `malloc_trim` does not take.
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 10);
    }
}

pub fn return_unused() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer.
    unsafe {
        libc::malloc_trim(0);
    }
}
