//! What a proof needs of the card's memory and the host's, and what they have.
//!
//! A [`Plan`] is one way to lay a proof out, with a bound on its bytes. A [`Room`] is what the
//! machine offers, and chooses a plan before the proof allocates anything large. To *spill* is to
//! keep a matrix in the host's memory, for want of room on the card.

mod budget;
mod host;
mod plan;
mod room;

pub(crate) use budget::driver_budget;
pub(crate) use host::free_host_bytes;
pub(crate) use plan::{Plan, TRACE_BYTES_PER_ROW, WORKSPACE_SLOTS};
pub(crate) use room::Room;

const GIB: f64 = (1u64 << 30) as f64;

/// Formats a size that is needed. It is rounded up, so that a limit of the size shown is enough.
pub(crate) fn needed_gib(bytes: u64) -> String {
    format!("{:.2} GiB", (100.0 * bytes as f64 / GIB).ceil() / 100.0)
}

/// Formats a size that is on offer. It is rounded down, so that it never reads as equal to a larger
/// need.
pub(crate) fn offered_gib(bytes: u64) -> String {
    format!("{:.2} GiB", (100.0 * bytes as f64 / GIB).floor() / 100.0)
}
