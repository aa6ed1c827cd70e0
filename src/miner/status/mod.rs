//! What a rig or a relay shows of itself: its status, its events, and the values in them.
//!
//! These are plain data, and use nothing else of the miner. So every other part can use them.

mod event;
mod fate;
mod reason;
mod relayed;
mod rig;
mod setup_problem;
mod waiting;

pub use event::Event;
pub use fate::Fate;
pub use reason::{Reason, ReasonKind, Verdict, VerdictLevel};
pub use relayed::{Card, RigState};
pub use rig::{Blocks, Composer, Composition, DeviceState, DeviceStatus, Proofs, Rates};
pub use rig::{Reading, Shares, Status, Work};
pub use setup_problem::SetupProblem;
pub use waiting::Waiting;
