//! V8's settings for short-lived plugins. `docs/performance.md` has the workloads behind them.

use deno_core::v8;

/// Call this before V8 starts.
pub fn apply() {
    // The top tier competes for a core, and most calls end before it pays. Hot loops still reach it.
    v8::V8::set_flags_from_string("--invocation-count-for-turbofan=100000");
    // V8 would open `/dev/urandom` five times as it starts, each time through the broker.
    // SAFETY: it writes no more than the length that it is given.
    v8::V8::set_entropy_source(|bytes: &mut [u8]| unsafe {
        libc::getentropy(bytes.as_mut_ptr().cast(), bytes.len()) == 0
    });
}

/// Sizes the heap. A V8 that knows the limit collects garbage before the keeper would count it.
pub fn heap(memory_mib: Option<u32>) -> v8::CreateParams {
    let limit = memory_mib.map(|mib| (mib as usize) << 20);
    let share = |bytes: usize, part: usize| limit.map_or(bytes, |limit| bytes.min(limit / part));
    // Little of what loading allocates is garbage, so collecting it early is wasted. Left to
    // itself, V8 would keep doubling the young generation of a plugin that is served for long.
    let young = share(48 << 20, 8);
    let params = v8::CreateParams::default()
        .set_initial_young_generation_size_in_bytes(young)
        .set_initial_old_generation_size_in_bytes(share(96 << 20, 4));
    match limit {
        Some(limit) => params
            .set_max_young_generation_size_in_bytes(young)
            .set_max_old_generation_size_in_bytes(limit / 8 * 7),
        None => params,
    }
}
