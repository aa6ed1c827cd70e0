//! One thread for each node: it polls, sends blocks and reconnects, so that a node that hangs
//! holds up nothing else.

use super::chain::RecentBlocks;
use super::ledger::Solution;
use super::node::{Answer, Offer};
use super::timers::Timers;
use super::{Address, Node};
use crate::{Digest, Result};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};

/// What a node showed at one poll.
pub(super) struct View {
    pub(super) chain: Arc<RecentBlocks>,
    pub(super) offer: Offer,
}

pub(super) struct Report {
    pub(super) node: usize,
    pub(super) view: Answer<View>,
    /// A block that was sent just before this view was taken, and whether the node took it.
    pub(super) receipt: Option<(Digest, bool)>,
}

/// Starts the thread, which ends when the returned outbox is dropped. A block in the outbox gets
/// a receipt, or is forgotten with the report of a failure.
pub(super) fn start(
    index: usize,
    node: Node,
    addresses: Vec<Address>,
    timers: Timers,
    report: impl Fn(Report) + Send + 'static,
) -> Result<Sender<Arc<Solution>>> {
    let (sender, outbox) = mpsc::channel();
    let report = move |view, receipt| {
        report(Report {
            node: index,
            view,
            receipt,
        });
    };
    super::spawn("tip5 node", move || {
        while let Err(failure) = converse(&node, &addresses, timers, &outbox, &report) {
            let rest = timers.retry * if failure.lasting { 5 } else { 1 };
            report(Err(failure), None);
            loop {
                match outbox.recv_timeout(rest) {
                    Ok(_forgotten) => {}
                    Err(RecvTimeoutError::Timeout) => break,
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        }
    })?;
    Ok(sender)
}

/// Uses one connection until it fails or the outbox is dropped.
fn converse(
    node: &Node,
    addresses: &[Address],
    timers: Timers,
    outbox: &Receiver<Arc<Solution>>,
    report: &impl Fn(Answer<View>, Option<(Digest, bool)>),
) -> Answer<()> {
    let mut client = node.connect(addresses, timers)?;
    let mut known: Option<Arc<RecentBlocks>> = None;
    let mut receipt = None;
    loop {
        let (tip, offer) = client.poll()?;
        let chain = match known {
            Some(chain) if chain.tip == tip => chain,
            old => Arc::new(RecentBlocks::follow(old.as_deref(), tip, &mut *client)?),
        };
        known = Some(Arc::clone(&chain));
        report(Ok(View { chain, offer }), receipt.take());
        match outbox.recv_timeout(client.pace()) {
            Ok(block) => {
                receipt = Some((block.hash, client.submit(block.block(), &block.pow)?));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}
