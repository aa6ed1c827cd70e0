//! The one *verdict* on how a rig or a farm is doing: well, degraded or not earning, with its
//! *reasons*. The dashboard, the log, the alerts and the metrics all show it.
//!
//! `judge.rs` turns the farm's state at one moment into a *judgement*. `alarms.rs` smooths the
//! judgements into the verdict that is shown, and makes events of its changes. Nothing here reads a
//! clock.

mod alarms;
mod judge;
mod state;
#[cfg(test)]
mod tests;
mod usual_speed;

pub(super) use alarms::Alarms;
pub(super) use judge::judge;
pub(super) use state::{Crew, FarmState, RigCondition};
pub(super) use usual_speed::{SteadyWork, UsualSpeed, WorkWatch};
