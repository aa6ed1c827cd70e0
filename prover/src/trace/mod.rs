//! Running a program, and keeping what its tables are made from.
//!
//! The stock trace builds the tables' rows as it goes, on the one thread that runs the program. A
//! [`Trace`] keeps only what the rows follow from, so that all cores can build them later, in
//! `tables`.
//!
//! A run's height is not known until it ends. So a run that outgrows a limit is only *counted* from
//! there on, with its rows dropped. If the host has room for that height, it is then run again and
//! *kept*.

mod inputs;
mod machine;
mod ram;
mod record;
mod recorder;
#[cfg(test)]
mod tests;
pub(crate) mod u32_sections;

pub(crate) use inputs::RunInputs;
pub use record::Trace;
pub(crate) use record::{Cycle, HashPart, HashStep, Tip5State};
pub(crate) use recorder::Recording;
