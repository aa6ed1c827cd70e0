//! The policy's finer rules, one at a time. `simulation/` checks what they add up to.

use super::*;
use crate::Element;
use crate::miner::block::{AllowedEdits, Edit, Origin, Solution, Stamp};
use crate::miner::node::Failure;
use crate::miner::{Event, Fate};
use crate::neptune::network::Network;
use crate::neptune::{Template, json};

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

    fn find(&mut self, source: usize, form: Form) -> Digest {
        let block = self.block(source, form);
        self.add(block)
    }

    fn refuse(&mut self, source: usize, block: Digest) {
        self.hear(
            source,
            Report::Verdict(block, Verdict::Invalid("no".into())),
        );
    }

    fn adopt(&mut self, source: usize, block: Digest) {
        self.show(
            source,
            chain_with(10, 200, |at| if at == 10 { block } else { hash(at) }),
        );
    }

    /// Picks from the actions since the last call of this.
    fn ordered<T>(&mut self, pick: impl Fn(Action) -> Option<T>) -> Vec<T> {
        self.actions.drain(..).filter_map(pick).collect()
    }

    fn sent(&mut self) -> Vec<(usize, Digest)> {
        self.ordered(|action| match action {
            Action::Send(source, parcel) => Some((source, parcel.hash)),
            _ => None,
        })
    }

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

#[test]
fn a_lighter_tip_is_mined_only_if_its_block_would_be_the_tallest_and_the_heaviest() {
    for (height, difficulty, expected) in [
        (10, 33, Ok(1)),
        (11, 33, Ok(1)),
        (10, 30, Err(Waiting::NoPuzzle)),
        (9, 3000, Err(Waiting::NoPuzzle)),
    ] {
        let mut it = Bench::new(2, None);
        it.show(0, chain(10, 1, 130));
        it.show(1, chain(height, 2, 110));
        it.offer(1, Form::Tarpc, difficulty);
        assert_eq!(it.mined(), expected, "{height} {difficulty}");
        it.offer(0, Form::Tarpc, 1);
        assert_eq!(it.mined(), Ok(0));
    }
}

#[test]
fn a_block_on_a_lighter_tip_is_stale_only_when_a_chain_is_as_tall() {
    let mut it = Bench::new(2, None);
    it.show(0, chain(10, 1, 130));
    it.show(1, chain(10, 2, 110));
    let block = it.find(1, Form::Tarpc);
    assert_eq!((it.sent(), it.fate(block)), (vec![(1, block)], None));
    it.show(0, chain(11, 1, 160));
    assert_eq!(it.fate(block), Some(Fate::Stale));

    // With no source left on its parent, it cannot win either.
    let mut it = Bench::new(1, None);
    it.show(0, chain(10, 2, 110));
    let block = it.find(0, Form::Tarpc);
    it.show(0, chain(10, 1, 130));
    assert_eq!(it.fate(block), Some(Fate::Stale));
}

#[test]
fn a_failed_node_is_mined_for_a_while_unless_it_gave_only_an_id() {
    let mut it = Bench::new(1, None);
    it.offer(0, Form::Tarpc, 1);
    it.hear(0, Report::Poll(Poll::new(Err(Waiting::NoPuzzle))));
    assert!(it.mined() == Ok(0) && !it.policy.is_cut_off());
    it.pass(1000);
    for _ in 0..2 {
        it.hear(0, Report::Failure(Failure::passing("down")));
    }
    assert_eq!(it.said().matches("NodeDown").count(), 1);
    it.pass(119_999);
    assert!(it.mined() == Ok(0) && it.policy.is_cut_off());
    it.pass(1);
    assert_eq!(it.mined(), Err(Waiting::NoNode));

    it.show(0, chain(9, 1, 100));
    it.offer(0, Form::Id, 1);
    it.offer(0, Form::Id, 1);
    assert_eq!(it.said().matches("NodeUp").count(), 1);
    it.hear(0, Report::Failure(Failure::garbage("a poll", "?")));
    assert_eq!(it.mined(), Err(Waiting::Unreadable));
}

#[test]
fn it_gives_up_only_if_no_source_can_ever_work() {
    let mut it = Bench::new(2, None);
    it.hear(0, Report::Failure(Failure::lasting("a")));
    it.hear(1, Report::Failure(Failure::passing("b")));
    assert_eq!(it.policy.hopeless(), None);
    it.hear(1, Report::Failure(Failure::lasting("b")));
    assert_eq!(it.policy.hopeless().unwrap(), "0: a; 1: b");
    it.offer(1, Form::Tarpc, 1);
    it.hear(1, Report::Failure(Failure::lasting("b")));
    assert_eq!(it.policy.hopeless(), None);
}

#[test]
fn refusals_space_out_the_tries_and_a_lost_block_goes_again_within_a_second() {
    let mut it = Bench::new(1, None);
    let block = it.find(0, Form::Tarpc);
    let refusal = || Verdict::Invalid("no".into());
    let mut tries = vec![(refusal(), 5000), (refusal(), 10_000), (Verdict::Lost, 500)];
    tries.extend([(Verdict::Taken, 5000), (refusal(), 25_000)]);
    tries.extend([(refusal(), 30_000), (refusal(), 30_000)]);
    for (verdict, wait) in tries {
        assert_eq!(it.sent(), [(0, block)]);
        it.hear(0, Report::Verdict(block, verdict));
        it.pass(wait - 1);
        assert_eq!(it.sent(), []);
        it.pass(1);
    }
}

#[test]
fn a_block_that_is_taken_delays_its_siblings_and_stops_mining_for_a_minute() {
    let mut it = Bench::new(1, None);
    it.offer(0, Form::Tarpc, 1);
    it.pass(1000);
    let [first, second] = [(); 2].map(|()| it.find(0, Form::Tarpc));
    it.hear(0, Report::Verdict(first, Verdict::Taken));
    it.pass(4999);
    assert_eq!(it.sent(), [(0, first)]);
    it.pass(1);
    assert_eq!(it.sent(), [(0, second)]);
    it.pass(54_999);
    assert_eq!(it.mined(), Err(Waiting::Sending));
    it.pass(1);
    assert_eq!(
        (it.mined(), it.policy.blocks_on_their_way(it.now)),
        (Ok(0), 2)
    );
    assert_eq!(
        it.policy
            .blocks_on_their_way(EXIT_PATIENCE + Duration::from_millis(999)),
        2
    );
    assert_eq!(
        it.policy
            .blocks_on_their_way(EXIT_PATIENCE + Duration::from_secs(1)),
        0
    );
}

#[test]
fn a_source_that_cannot_take_our_block_is_still_mined() {
    for (form, expected) in [(Form::Id, Ok(1)), (Form::Tarpc, Err(Waiting::Sending))] {
        let mut it = Bench::new(2, None);
        it.offer(0, form, 1);
        it.offer(1, Form::Tarpc, 1);
        it.find(0, form);
        assert_eq!(it.mined(), expected);
    }
}

#[test]
fn a_block_is_rejected_only_when_no_source_in_touch_may_still_take_it() {
    let mut it = Bench::new(2, None);
    let block = it.find(0, Form::Tarpc);
    it.refuse(0, block);
    assert_eq!(it.fate(block), None);
    it.hear(1, Report::Verdict(block, Verdict::Taken));
    assert_eq!(it.fate(block), None);
    it.hear(1, Report::Failure(Failure::passing("down")));
    assert_eq!(it.fate(block), Some(Fate::Rejected));

    // Only the source that gave a block is expected to know it.
    for (source, expected) in [(0, Some(Fate::Rejected)), (1, None)] {
        let mut it = Bench::new(2, None);
        let block = it.find(0, Form::Tarpc);
        it.hear(1 - source, Report::Verdict(block, Verdict::Lost));
        it.hear(source, Report::Verdict(block, Verdict::Unknown("?".into())));
        assert_eq!((it.fate(block), it.policy.doubt()), (expected, None));
    }
}

#[test]
fn a_refusal_is_excused_only_by_a_rival_that_follows_at_once() {
    for (wait, is_ours, expected) in [
        (4999, false, Fate::Stale),
        (5000, false, Fate::Rejected),
        (0, true, Fate::Rejected),
    ] {
        let mut it = Bench::new(1, None);
        it.pass(9000);
        let block = it.find(0, Form::Tarpc);
        it.refuse(0, block);
        assert!(
            it.policy
                .doubt()
                .unwrap()
                .contains("did not restamp was rejected (no)")
        );
        it.pass(wait);
        let winner = if is_ours {
            it.find(0, Form::Tarpc)
        } else {
            hash(77)
        };
        it.adopt(0, winner);
        assert_eq!(it.fate(block), Some(expected));
        assert_eq!(it.policy.doubt().is_some(), wait == 5000);
    }
}

#[test]
fn a_refused_timestamp_pauses_that_source_once_until_a_restamped_block_is_accepted() {
    let mut it = Bench::new(2, None);
    it.hear(1, Report::Failure(Failure::passing("down")));
    let find_restamped = |it: &mut Bench| {
        let (record, mut parcel) = it.block(0, Form::Tarpc);
        parcel.stamp = Stamp::Ours;
        it.add((record, parcel))
    };
    let blocks = [(); 2].map(|()| find_restamped(&mut it));
    blocks.into_iter().for_each(|block| it.refuse(0, block));
    assert_eq!(it.said().matches("for up to 10 min").count(), 1);
    let unchanged = it.find(0, Form::Tarpc);
    it.adopt(0, unchanged);
    assert!(!it.said().contains("restamped again"));
    it.adopt(0, blocks[1]);
    assert_eq!(it.said().matches("restamped again").count(), 1);
}

#[test]
fn a_block_that_comes_back_with_a_nearer_ticket_is_sent_by_that_too() {
    let mut it = Bench::new(2, None);
    let (record, far) = it.block(0, Form::Ticket);
    let (_, mut near) = it.block(1, Form::Tarpc);
    near.hash = record.hash;
    let block = it.add((record.clone(), far));
    assert!(it.policy.wants_block(block));
    it.add((record, near));
    assert_eq!(it.sent(), [(0, block), (1, block)]);
    assert!(!it.policy.wants_block(block) && it.policy.counts().found == 1);
    it.hear(0, Report::Verdict(block, Verdict::Lost));
    it.refuse(1, block);
    assert!(it.policy.doubt().is_some());
}

#[test]
fn an_earlier_runs_block_goes_to_any_node_that_may_want_it() {
    for (form, source, fate, expected) in [
        (Form::Id, "renamed", None, vec![0, 1]),
        (Form::Id, "1", None, vec![1]),
        (Form::Tarpc, "1", Some(Fate::Stale), vec![0, 1]),
        (Form::Tarpc, "1", Some(Fate::Accepted), vec![0, 1]),
    ] {
        let mut it = Bench::new(2, None);
        let (mut record, mut parcel) = it.block(0, form);
        parcel.source = Some(source.into());
        record.fate = fate;
        it.policy.restore_block(record, vec![parcel], it.now);
        it.pass(0);
        assert_eq!(Vec::from_iter(it.sent().iter().map(|it| it.0)), expected);
        assert_eq!(it.policy.counts().found, u64::from(fate.is_none()));
    }
}

#[test]
fn only_the_newest_rejected_blocks_and_the_newest_records_are_kept() {
    let mut it = Bench::new(1, None);
    let blocks = Vec::from_iter((0..260).map(|_| {
        let block = it.find(0, Form::Tarpc);
        it.refuse(0, block);
        block
    }));
    let dropped = it.ordered(|action| match action {
        Action::DropParcels(hash) => Some(hash),
        _ => None,
    });
    assert_eq!(dropped, blocks[..252]);
    assert_eq!(
        Vec::from_iter(it.policy.blocks().map(|it| it.hash)),
        blocks[4..]
    );
}

fn relay(proposals: usize, bytes: u64, bytes_in_memory: u64) -> Bench {
    let bounds = KeptBounds {
        proposals,
        bytes,
        bytes_in_memory,
    };
    let instance = 7;
    Bench::new(1, Some(RelayRole { instance, bounds }))
}

/// The proposals that were dropped, and those whose bodies left memory.
fn let_go(bench: &mut Bench) -> Vec<(&'static str, Digest)> {
    bench.ordered(|action| match action {
        Action::DropProposal(id) => Some(("dropped", id)),
        Action::Honour(it) if it.body.is_none() => Some(("on disk", it.id)),
        _ => None,
    })
}

#[test]
fn a_relay_drops_its_oldest_proposals_past_either_bound_but_never_the_newest_two() {
    for (proposals, bytes, kept) in [(3, 9999, 3), (99, 400, 4), (99, 399, 3), (0, 0, 2)] {
        let mut it = relay(proposals, bytes, 9999);
        let ids = [(); 6].map(|()| it.offer(0, Form::Tarpc, 1).id);
        let oldest = ids[..6 - kept].iter().map(|id| ("dropped", *id));
        assert_eq!(let_go(&mut it), Vec::from_iter(oldest));
    }
}

#[test]
fn a_body_leaves_memory_only_once_it_is_stored_and_past_the_bound() {
    let mut it = relay(99, 9999, 300);
    let ids = [(); 5].map(|()| it.offer(0, Form::Tarpc, 1).id);
    for id in &ids[1..] {
        it.policy.hear_stored(*id);
    }
    it.pass(0);
    assert_eq!(let_go(&mut it), [("on disk", ids[1])]);
    ids.into_iter().for_each(|id| it.policy.hear_lost(id));
    it.pass(0);
    assert_eq!(let_go(&mut it), [("dropped", ids[1])]);
}

#[test]
fn a_relay_takes_up_only_proposals_that_it_can_send_and_lacks() {
    let mut it = relay(99, 9999, 9999);
    let present = it.offer(0, Form::Tarpc, 1).without_body();
    let mut stored = |form, source: &str| {
        let mut proposal = it.proposal(0, form, 1).without_body();
        proposal.origin.source = Some(source.into());
        proposal
    };
    let own = stored(Form::Ticket, "0");
    let whole = stored(Form::Tarpc, "another");
    let foreign = stored(Form::Ticket, "another");
    let expected = [("on disk", whole.id), ("on disk", own.id)];
    it.policy
        .restore_proposals(vec![own, whole, foreign, present]);
    it.pass(0);
    assert_eq!(let_go(&mut it), expected);
}

#[test]
fn a_relay_does_not_mine_its_own_work() {
    for (via, expected) in [(vec![3, 4], Ok(0)), (vec![7, 4], Err(Waiting::NoNode))] {
        let mut it = relay(9, 9999, 9999);
        let mut proposal = it.proposal(0, Form::Ticket, 1);
        proposal.via = via;
        it.hear(0, Report::Poll(Poll::new(Ok(Arc::new(proposal)))));
        assert_eq!(it.mined(), expected);
    }
}

#[test]
fn only_the_heights_last_asked_about_are_looked_up() {
    let mut it = relay(9, 9999, 9999);
    (0..70)
        .chain([69])
        .for_each(|height| it.policy.ask_about(height));
    it.pass(0);
    it.pass(0);
    let watched = it.ordered(|action| match action {
        Action::Watch(heights) => Some(heights),
        _ => None,
    });
    assert_eq!(watched, [Vec::from_iter(6..70)]);
}

#[test]
fn a_chain_is_read_only_as_far_as_it_has_changed() {
    let mut old = chain(40, 1, 0);
    old.look_up(&[3, 5, 12], |at| Ok::<_, ()>(Some(block_at(at, 1))))
        .unwrap();
    let follow = |height, fork| {
        let mut asked = Vec::new();
        let tip = chain(height, fork, 0).tip;
        let new = Chain::follow(Some(&old), Network::Main, tip, &[5, 12], |at| {
            asked.push(at);
            Ok::<_, ()>(Some(block_at(at, fork)))
        });
        let known = Vec::from_iter((0..99).filter(|&at| new.as_ref().unwrap().at(at).is_some()));
        (asked, known)
    };
    let with_deep = |recent| Vec::from_iter([5, 12].into_iter().chain(recent));
    assert_eq!(follow(40, 1), (vec![], with_deep(24..=40)));
    assert_eq!(follow(42, 1), (vec![41, 40], with_deep(26..=42)));
    assert_eq!(follow(42, 2).1, Vec::from_iter(26..=42));
    assert_eq!(follow(11, 2).1, [3, 5, 6, 7, 8, 9, 10, 11]);
}

#[test]
fn trouble_is_told_once_when_its_time_has_come() {
    let mut it = Bench::new(1, None);
    it.pass(1000);
    it.offer(0, Form::Id, 1);
    it.hear(0, Report::Poll(Poll::new(Err(Waiting::NoPuzzle))));
    it.pass(899_999);
    assert_eq!(it.policy.trouble(), None);
    it.pass(1);
    it.pass(1);
    assert_eq!(
        it.said()
            .matches("idle for 15 min: the node has no puzzle")
            .count(),
        1
    );

    it.offer(0, Form::Id, 1);
    it.pass(2 * 3_600_000 - 900_002);
    assert_eq!(it.policy.trouble(), None);
    it.pass(1);
    assert!(
        it.policy
            .trouble()
            .unwrap()
            .contains("has not grown for 120 min")
    );
    it.show(0, chain(10, 1, 200));
    it.offer(0, Form::Id, 1);
    assert_eq!(it.policy.trouble(), None);

    let mut trouble_after = |seconds, devices| {
        it.now += Duration::from_secs(seconds);
        let actions = it.policy.step(devices, it.now);
        let is_told = actions
            .iter()
            .any(|it| matches!(it, Action::Emit(Event::Health { .. })));
        (it.policy.trouble().unwrap_or_default(), is_told)
    };
    assert_eq!(
        trouble_after(0, Readiness::Starting),
        ("starting".into(), false)
    );
    assert_eq!(trouble_after(899, Readiness::NoRigs), ("".into(), false));
    assert!(trouble_after(1, Readiness::NoRigs).0.starts_with("no rig"));
    assert!(trouble_after(0, Readiness::Paused).0.ends_with("paused"));
}

#[test]
fn an_offers_doubt_stands_until_a_block_disproves_that_very_doubt() {
    let mut it = Bench::new(1, None);
    let offer = |it: &mut Bench, doubt: &str| {
        let mut proposal = it.proposal(0, Form::Tarpc, 1);
        proposal.doubt = Some(doubt.into());
        it.hear(0, Report::Poll(Poll::new(Ok(Arc::new(proposal)))));
        it.policy.trouble()
    };
    assert_eq!(offer(&mut it, "odd").unwrap(), "odd");
    let block = it.find(0, Form::Tarpc);
    it.adopt(0, block);
    assert_eq!(offer(&mut it, "odd"), None);
    assert_eq!(offer(&mut it, "odder").unwrap(), "odder");
}
