//! The program, as a node and a person run it. The first adapter may be a software one.

#[cfg(unix)]
#[path = "../adapter/mod.rs"]
mod adapter;
mod commands;
#[cfg(target_os = "linux")]
mod faults;
mod harness;
mod jobs;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(unix)]
mod serve;
