//! The one verdict on how a rig or a farm is doing. Everything that tells its owner shows this.
//!
//! `judge.rs` turns the farm's state into a verdict, and `alarms.rs` keeps that from flickering and
//! makes events of its changes. Nothing here reads a clock.

mod alarms;
mod judge;
mod reason;
mod state;
#[cfg(test)]
mod tests;
mod usual_speed;

pub(super) use alarms::Alarms;
pub(super) use judge::judge;
pub use reason::{Reason, ReasonKind, Verdict, VerdictLevel};
pub(super) use state::{Crew, FarmState, RigCondition};
pub(super) use usual_speed::{SteadyWork, UsualSpeed, WorkWatch};
