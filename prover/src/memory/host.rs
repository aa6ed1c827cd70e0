//! How much more memory this process can take from the host.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// The bytes that this process can still take. That is the system's free memory, or what the
/// process's container allows if that is less, plus free swap. It is never more than what is left
/// of the address space, and is `u64::MAX` on a system that does not tell its memory.
pub(crate) fn free_host_bytes() -> u64 {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::everything());
    let system = System::new_with_specifics(memory);
    if system.total_memory() == 0 {
        return u64::MAX;
    }
    // A container's own figure for its free memory counts cached files as used, though the system
    // would drop them to make room. So this takes the limit less the resident memory.
    let in_container = match system.cgroup_limits() {
        Some(limits) => limits.total_memory.saturating_sub(limits.rss),
        None => u64::MAX,
    };
    let free = system.available_memory().min(in_container) + system.free_swap();
    free.min(free_address_space().unwrap_or(u64::MAX))
}

/// What `ulimit -v` leaves, if it is set.
#[cfg(target_os = "linux")]
fn free_address_space() -> Option<u64> {
    use sysinfo::{ProcessRefreshKind, ProcessesToUpdate};

    let limit = rustix::process::getrlimit(rustix::process::Resource::As).current?;
    let own_id = sysinfo::get_current_pid().ok()?;
    let mut system = System::new();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[own_id]),
        false,
        ProcessRefreshKind::nothing().with_memory(),
    );
    Some(limit.saturating_sub(system.process(own_id)?.virtual_memory()))
}

#[cfg(not(target_os = "linux"))]
fn free_address_space() -> Option<u64> {
    None
}
