//! The policy's finer rules, one at a time. `simulation/` checks what they add up to.

mod blocks;
mod health;
mod proofs;
mod relay;
mod sources;

use super::*;
use crate::Element;
use crate::miner::block::{AllowedEdits, Edit, Origin, Solution, Stamp, Stamper};
use crate::miner::failure::Failure;
use crate::miner::{Event, Fate};
use crate::neptune::network::Network;
use crate::neptune::{Template, json};
use serde_json::value::RawValue;

fn hash(number: u64) -> Digest {
    Digest([Element::new(number); 5])
}

/// Up to height 9, all chains have the block `hash(height)`. `fork` tells apart those above.
fn block_at(height: u64, fork: u64) -> Digest {
    hash(if height < 10 {
        height
    } else {
        1000 * fork + height
    })
}

fn chain(height: u64, fork: u64, work: u128) -> Chain {
    chain_with(height, work, |at| block_at(at, fork))
}

fn chain_with(height: u64, work: u128, block_at: impl Fn(u64) -> Digest) -> Chain {
    let tip = Tip {
        hash: block_at(height),
        height,
        work: Some(work),
    };
    Chain::follow(None, Network::Main, tip, &[], |at| {
        Ok::<_, ()>(Some(block_at(at)))
    })
    .unwrap()
}

/// A policy whose sources are named by their numbers, with the clock and what it has ordered.
struct Bench {
    policy: Policy,
    now: Duration,
    tips: Vec<Option<Tip>>,
    actions: Vec<Action>,
    /// How many proposals have been made, so that each can differ from the rest.
    made: u64,
}

impl Bench {
    /// Each source is at height 9, and takes whole blocks.
    fn new(sources: usize, relay: Option<RelayRole>) -> Self {
        let names = (0..sources).map(|it| Some(it.to_string())).collect();
        let mut bench = Self {
            policy: Policy::new(names, 0.0, Timers::default(), relay),
            now: Duration::ZERO,
            tips: vec![None; sources],
            actions: Vec::new(),
            made: 0,
        };
        for source in 0..sources {
            bench.show(source, chain(9, 1, 100));
            bench.hear(source, Report::Poll(Poll::new(Err(Waiting::NoPuzzle))));
        }
        bench.actions.clear();
        bench
    }

    /// Lets this many milliseconds pass, and has the policy take a step.
    fn pass(&mut self, millis: u64) {
        self.now += Duration::from_millis(millis);
        let actions = self.policy.step(Readiness::Ready, self.now);
        self.actions.extend(actions);
    }

    fn hear(&mut self, source: usize, report: Report) {
        self.policy.hear(source, report, self.now);
        self.pass(0);
    }

    fn show(&mut self, source: usize, chain: Chain) {
        self.tips[source] = Some(chain.tip);
        self.hear(source, Report::Chain(Arc::new(chain), Some(Form::Tarpc)));
    }

    /// A new proposal of 100 bytes on that source's tip.
    fn proposal(&mut self, source: usize, form: Form, difficulty: u128) -> Proposal {
        let tip = self.tips[source].unwrap();
        let example = serde_json::to_string(&Template::example().0).unwrap();
        let text = example.replace(
            &Template::example().parent().to_string(),
            &tip.hash.to_string(),
        );
        self.made += 1;
        let threshold = Digest::threshold(difficulty.try_into().unwrap());
        let template = Template::from_json(&text).unwrap();
        let template = template.with_path([hash(self.made); 3], threshold);
        let origin = Origin {
            source: Some(source.to_string()),
            network: Network::Main,
            height: tip.height + 1,
        };
        let body = json::parse(&format!("\"{:98}\"", self.made)).unwrap();
        Proposal::new(origin, template, form, body, AllowedEdits::None)
    }

    fn offer(&mut self, source: usize, form: Form, difficulty: u128) -> Arc<Proposal> {
        let proposal = Arc::new(self.proposal(source, form, difficulty));
        self.hear(source, Report::Poll(Poll::new(Ok(Arc::clone(&proposal)))));
        proposal
    }

    /// Offers a proposal whose header we may edit.
    fn offer_stampable(&mut self, source: usize) {
        let (block, puzzle): (&RawValue, &RawValue) =
            json::parse(test_support::FULL_PUZZLE).unwrap();
        let parent = json::parse(test_support::PARENT_HEADER).unwrap();
        let template = Template::from_json(puzzle.get()).unwrap();
        let stamper = Stamper::new(block, parent, &template, Network::TestnetMock).unwrap();
        let mut proposal = self.proposal(source, Form::Tarpc, 1);
        proposal.edits = AllowedEdits::Headers(Box::new(stamper));
        self.hear(source, Report::Poll(Poll::new(Ok(Arc::new(proposal)))));
    }

    /// For each new order: whether it is to be restamped, or why there is no work.
    fn orders(&mut self) -> Vec<Result<bool, Waiting>> {
        self.ordered(|action| match action {
            Action::Mine(order) => Some(order.map(|it| it.restamps)),
            _ => None,
        })
    }

    /// A block on that source's tip.
    fn block(&mut self, source: usize, form: Form) -> (FoundBlock, Parcel) {
        let proposal = Arc::new(self.proposal(source, form, 1));
        let pow = proposal.template.pow(Digest::ZERO, Digest::ZERO);
        let solution = Solution::check(proposal.apply(Edit::None).unwrap(), pow).unwrap();
        let parcel = solution.seal(proposal.body.as_ref().unwrap()).unwrap();
        (FoundBlock::new(&solution, None, self.made), parcel)
    }

    fn add(&mut self, (record, parcel): (FoundBlock, Parcel)) -> Digest {
        let hash = record.hash;
        self.policy.add_block(record, parcel, None, self.now);
        self.pass(0);
        hash
    }

    /// Gives the policy a new block on that source's tip, and returns the block's hash.
    fn find(&mut self, source: usize, form: Form) -> Digest {
        let block = self.block(source, form);
        self.add(block)
    }

    fn refuse(&mut self, source: usize, block: Digest) {
        self.hear(source, Report::Ruling(block, Ruling::Invalid("no".into())));
    }

    /// Has the source show a chain whose tip, at height 10, is this block.
    fn adopt(&mut self, source: usize, block: Digest) {
        self.show(
            source,
            chain_with(10, 200, |at| if at == 10 { block } else { hash(at) }),
        );
    }

    /// Takes all the actions that have gathered, and returns what `pick` makes of them.
    fn ordered<T>(&mut self, pick: impl Fn(Action) -> Option<T>) -> Vec<T> {
        self.actions.drain(..).filter_map(pick).collect()
    }

    fn sent(&mut self) -> Vec<(usize, Digest)> {
        self.ordered(|action| match action {
            Action::Send(source, parcel) => Some((source, parcel.hash)),
            _ => None,
        })
    }

    /// Takes all the actions that have gathered, and returns their events as text.
    fn said(&mut self) -> String {
        let events = self.ordered(|action| match action {
            Action::Emit(event) => Some(event),
            _ => None,
        });
        format!("{events:?}")
    }

    fn fate(&self, block: Digest) -> Option<Fate> {
        self.policy
            .blocks()
            .find(|it| it.hash == block)
            .unwrap()
            .fate
    }

    /// The number of the source that is mined, or why none is.
    fn mined(&self) -> Result<usize, Waiting> {
        let choice = &self.policy.ordered.as_ref().unwrap().choice;
        choice
            .as_ref()
            .map(|it| it.source)
            .map_err(|reason| *reason)
    }
}
