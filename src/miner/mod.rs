//! An unattended Neptune Cash miner, which carries on when a device or a node fails.
//!
//! A [`Rig`] mines on its own threads, takes orders while it runs, and reports [`Event`]s. A
//! [`Relay`] stands between a node and many rigs. Both need the `miner` feature, and `tls` to reach
//! a relay by `https://`.
//!
//! These pages use the following terms.
//!
//! - A *source* is a node or a relay that gives us work.
//! - A *composer* builds the next block and proves it. The result is a *proposal*: a block that
//!   lacks only its proof of work. The *guesser*, a miner such as this one, finds that proof of
//!   work, and the two share the block's reward.
//! - To *restamp* a proposal is to give it a timestamp of our own. A later timestamp lowers the
//!   difficulty, and many timestamps can be searched together at a lower cost for each guess.
//! - A *further proof* is another proof of the same block. See [`Proofs`].
//! - An *open relay* lets each rig mine for its own address. Its *members* are those who do so.
//!
//! ```no_run
//! use tip5_gpu::miner::{Event, Rig, Source};
//!
//! // `Source::nodes` mines real blocks.
//! let rig = Rig::builder(Source::demo()).intensity(50).start(|event| {
//!     if let Event::Found { hash, .. } = event {
//!         println!("found {hash}");
//!     }
//! })?;
//! rig.pause();
//! rig.resume();
//! println!("{} guesses a second", rig.status().rates.last_10s);
//! rig.stop();
//! rig.join()?;
//! # Ok::<(), tip5_gpu::Error>(())
//! ```

mod block;
mod coordinator;
mod demo;
mod failure;
mod history;
mod job;
mod link;
mod logbook;
mod node;
mod policy;
mod protocol;
mod prover_link;
mod relay;
mod rig;
mod runtime;
mod shares;
#[cfg(test)]
mod simulation;
mod source;
mod status;
mod store;
mod timers;
mod verdict;

pub use history::FoundBlock;
pub use logbook::{History, RatePoint};
pub use node::{Address, Node};
pub use relay::{Access, AddressStatus, Denial, RefusedShares, Relay, RelayStatus, RigStatus};
pub use rig::{Rig, RigBuilder};
pub use source::{Nodes, Source};
pub use status::{Blocks, Card, Composer, Composition, DeviceState, DeviceStatus, Event, Fate};
pub use status::{Proofs, Rates, Reading, Reason, ReasonKind, RigState, SetupProblem, Shares};
pub use status::{Status, Verdict, VerdictLevel, Waiting, Work};
pub use store::{default_state_dir, forget_rig};

use runtime::lock;
