//! The batch API and its commands, against the recorded vectors and `twenty-first`.

mod buffers;
mod commands;
mod fixtures;
mod host;
#[path = "../common/kernels.rs"]
mod kernels;
mod limits;
mod module;
mod vectors;
