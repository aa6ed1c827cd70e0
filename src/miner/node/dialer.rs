//! The settings with which one source is connected to.

use super::{Node, SharedCredentials};
use crate::miner::runtime::Runtime;
use crate::miner::shares::Reporter;
use crate::miner::timers::Timers;
use std::sync::Arc;

/// Everything that is needed to connect to one source. It outlives each connection.
pub(crate) struct Dialer {
    pub(crate) node: Node,
    pub(crate) credentials: Arc<SharedCredentials>,
    pub(crate) timers: Timers,
    pub(crate) runtime: Arc<dyn Runtime>,
    /// Makes a rig's reports to a relay. A relay sends no reports, and has none.
    pub(crate) reporter: Option<Arc<Reporter>>,
    /// True for an open relay, which must write its members' addresses into a header.
    pub(crate) needs_whole_blocks: bool,
}
