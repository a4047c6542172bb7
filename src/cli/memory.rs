//! Running under a limit on address space, as `ulimit -v` and some batch systems set.

/// glibc sets 64 MiB of addresses aside for each thread, used or not, so 16 threads would fill a limit of 1 GiB.
/// Under a limit the threads share one arena instead. Call this before any thread starts.
#[allow(unsafe_code, reason = "glibc's allocator is tuned only through its C interface")]
pub(super) fn spare_address_space() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use nix::libc::{M_ARENA_MAX, mallopt};
        use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
        if getrlimit(Resource::RLIMIT_AS).is_ok_and(|(soft, _)| soft != RLIM_INFINITY) {
            // SAFETY: it takes no pointer, and no other thread runs yet.
            unsafe { mallopt(M_ARENA_MAX, 1) };
        }
    }
}
