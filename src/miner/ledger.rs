//! Found blocks: which to send where, and what the chain says became of them.

use super::chain::RecentBlocks;
use super::node::{Network, StampedBlock};
use super::source::Job;
use super::{Blocks, Event, Fate, Node};
use crate::Digest;
use crate::neptune::Pow;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// For this long, only the node that a block came from may call it stale.
const ORIGIN_DECIDES: Duration = Duration::from_secs(60);
/// Six block intervals. A block this old counts as stale, even if no node has said so.
const EXPIRY: Duration = Duration::from_secs(3600);
/// How many blocks with a fate are watched for a change of it.
const WATCHED: usize = 64;

/// A proof of work, with the job that it solved.
pub(super) struct Solution {
    job: Arc<Job>,
    /// Which of the job's blocks it is for.
    index: usize,
    pub(super) pow: Pow,
    pub(super) hash: Digest,
}

impl Solution {
    /// `None` unless `pow` solves that block.
    pub(super) fn checked(job: Arc<Job>, index: usize, pow: Pow) -> Option<Self> {
        let template = &job.blocks.get(index)?.template;
        let hash = template.block_hash(&pow);
        (template.is_solved_by(&pow)).then_some(Self {
            job,
            index,
            pow,
            hash,
        })
    }

    pub(super) fn block(&self) -> &StampedBlock {
        &self.job.blocks[self.index]
    }

    pub(super) fn event(&self, device: Option<usize>) -> Event {
        Event::Found {
            device,
            height: self.block().proposal.height,
            hash: self.hash,
            address: self.block().address.clone(),
            timestamp: self.block().timestamp(),
        }
    }
}

/// Where a block stands with one node.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Delivery {
    Impossible,
    Due,
    InFlight,
    Taken(Instant),
    Refused,
}

struct FoundBlock {
    hash: Digest,
    parent: Digest,
    height: u64,
    network: Network,
    origin: usize,
    found: Instant,
    /// It is dropped once the fate is known, because a whole block takes megabytes.
    solution: Option<Arc<Solution>>,
    fate: Option<Fate>,
    deliveries: Vec<Delivery>,
}

impl FoundBlock {
    fn is_open_at(&self, node: usize, parent: Digest) -> bool {
        let closed = [Delivery::Impossible, Delivery::Refused];
        self.fate.is_none() && self.parent == parent && !closed.contains(&self.deliveries[node])
    }

    /// Its fate by the chains of the nodes that answer.
    fn judge(&self, chains: &[Option<&RecentBlocks>], now: Instant) -> Option<Fate> {
        let chain = |node: usize| chains[node].filter(|chain| chain.network == self.network);
        let mut all = (0..chains.len()).filter_map(chain);
        if (all.clone()).any(|chain| chain.at(self.height) == Some(self.hash)) {
            return Some(Fate::Accepted);
        }
        let origin = chain(self.origin);
        let differs = |height, ours| {
            origin
                .and_then(|it| it.at(height))
                .is_some_and(|h| h != ours)
        };
        let others_count = origin.is_none() || now - self.found > ORIGIN_DECIDES;
        let beaten = differs(self.height, self.hash)
            || differs(self.height - 1, self.parent)
            || others_count
                && all.any(|it| it.at(self.height).is_some() && it.is_past(self.parent));
        // The chain is past this height, and the node cannot say which block it has there.
        let passed = origin.is_some_and(|chain| chain.tip.height > self.height);
        let delivery = self.deliveries[self.origin];
        match self.fate {
            Some(Fate::Accepted) if beaten => Some(Fate::Orphaned),
            Some(fate) => Some(fate),
            None if beaten => Some(Fate::Stale),
            None if passed && matches!(delivery, Delivery::Taken(_)) => Some(Fate::Accepted),
            None if passed || now - self.found > EXPIRY => Some(Fate::Stale),
            None => (delivery == Delivery::Refused).then_some(Fate::Rejected),
        }
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    entries: Vec<FoundBlock>,
    pub(super) counts: Blocks,
}

impl Ledger {
    /// False if it is known already.
    pub(super) fn add(&mut self, solution: Solution, nodes: &[Node], now: Instant) -> bool {
        if self.entries.iter().any(|it| it.hash == solution.hash) {
            return false;
        }
        let (origin, proposal) = (solution.job.node, &solution.block().proposal);
        let delivery = |(index, node): (usize, &Node)| {
            if index == origin || node.takes(&proposal.form) {
                Delivery::Due
            } else {
                Delivery::Impossible
            }
        };
        self.entries.push(FoundBlock {
            hash: solution.hash,
            parent: proposal.template.parent(),
            height: proposal.height,
            network: proposal.network,
            origin,
            found: now,
            fate: None,
            deliveries: nodes.iter().enumerate().map(delivery).collect(),
            solution: Some(Arc::new(solution)),
        });
        self.counts.found += 1;
        self.counts.pending += 1;
        true
    }

    /// Whether `node` is owed a block on `parent`, so that a second one would be worth nothing.
    pub(super) fn owes(&self, node: usize, parent: Digest) -> bool {
        self.entries.iter().any(|it| it.is_open_at(node, parent))
    }

    /// The block to send now to `node`, whose tip is `tip`. Its siblings wait for its fate.
    pub(super) fn dispatch(
        &mut self,
        node: usize,
        tip: Digest,
        now: Instant,
        resend_after: Duration,
    ) -> Option<Arc<Solution>> {
        let entry = (self.entries.iter_mut()).find(|it| it.is_open_at(node, tip))?;
        match entry.deliveries[node] {
            Delivery::Due => {}
            Delivery::Taken(at) if now - at >= resend_after => {}
            _ => return None,
        }
        entry.deliveries[node] = Delivery::InFlight;
        entry.solution.clone()
    }

    pub(super) fn receipt(&mut self, node: usize, hash: Digest, taken: bool, now: Instant) {
        for entry in self.entries.iter_mut().filter(|it| it.hash == hash) {
            entry.deliveries[node] = if taken {
                Delivery::Taken(now)
            } else {
                Delivery::Refused
            };
        }
    }

    /// The connection failed, so what was on its way must go again.
    pub(super) fn disconnected(&mut self, node: usize) {
        for entry in &mut self.entries {
            if entry.deliveries[node] == Delivery::InFlight {
                entry.deliveries[node] = Delivery::Due;
            }
        }
    }

    /// Updates every fate. Returns whether a block that we restamped was rejected.
    pub(super) fn judge(
        &mut self,
        chains: &[Option<&RecentBlocks>],
        now: Instant,
        events: &mut Vec<Event>,
    ) -> bool {
        let mut stamp_rejected = false;
        for entry in &mut self.entries {
            let Some(fate) = entry.judge(chains, now).filter(|&f| Some(f) != entry.fate) else {
                continue;
            };
            *self.counts.count(entry.fate.replace(fate)) -= 1;
            *self.counts.count(Some(fate)) += 1;
            let stamp = (entry.solution.take()).and_then(|it| it.block().restamped());
            stamp_rejected |= fate == Fate::Rejected && stamp.is_some();
            let (height, hash) = (entry.height, entry.hash);
            events.push(Event::Block { height, hash, fate });
        }
        let mut surplus = self.entries.len().saturating_sub(WATCHED);
        self.entries.retain(|entry| {
            let forget = surplus > 0 && entry.fate.is_some();
            surplus -= usize::from(forget);
            !forget
        });
        stamp_rejected
    }

    /// The hashes of the recent blocks that a node refused.
    pub(super) fn rejected(&self) -> Vec<Digest> {
        let rejected = |entry: &&FoundBlock| entry.fate == Some(Fate::Rejected);
        let entries = self.entries.iter().filter(rejected);
        entries.map(|entry| entry.hash).collect()
    }
}
