//! The allocator's setting for a command that runs for months.

/// After large frees, glibc lets each thread's arena keep tens of megabytes. Setting the threshold,
/// here to its default, turns that off. It affects the whole process, so the library leaves it.
pub fn keep_memory_flat() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::c_int;
        const M_TRIM_THRESHOLD: c_int = -1;
        // SAFETY: this is glibc's signature. It takes no pointer, and no other thread runs yet.
        unsafe extern "C" {
            safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        }
        mallopt(M_TRIM_THRESHOLD, 128 << 10);
    }
}
