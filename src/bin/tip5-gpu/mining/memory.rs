//! The allocator's setting for a command that runs for months.

/// Makes glibc give freed memory back to the system.
///
/// After large frees, glibc raises its trim threshold, and each thread's arena may then keep tens
/// of megabytes. Setting the threshold, here to its default, turns that off. The setting affects
/// the whole process, so the program makes it and not the library.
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
