//! A Vulkan driver for tests. It passes each call on to lavapipe, but for the faults that a test
//! asks for. So the programs under test meet them as they would meet a real driver's, and need no
//! hook of their own.
//!
//! A test links this crate for [`Driver`]. The program under test loads it as a shared library.

#![cfg(target_os = "linux")]

mod calls;
mod script;

pub use script::{Driver, Fault, Moment, Script};
