//! What only a relay's policy does.

use super::*;

fn relay(proposals: usize, bytes: u64, bytes_in_memory: u64) -> Bench {
    let bounds = KeptBounds {
        proposals,
        bytes,
        bytes_in_memory,
    };
    let instance = 7;
    Bench::new(
        1,
        Some(RelayRole {
            instance,
            bounds,
            is_open: false,
        }),
    )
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
    it.policy.hear_lost(ids[0]);
    it.pass(0);
    assert_eq!(let_go(&mut it), []);
    it.policy.hear_lost(ids[1]);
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
    for height in (0..70).chain([69]) {
        it.policy.ask_about(height);
    }
    it.pass(0);
    it.pass(0);
    let watched = it.ordered(|action| match action {
        Action::Watch(heights) => Some(heights),
        _ => None,
    });
    assert_eq!(watched, [Vec::from_iter(6..70)]);
}

#[test]
fn rigs_are_shown_the_mined_chain_or_else_the_heaviest_as_each_source_knows_it() {
    let mut it = Bench::new(3, None);
    it.show(0, chain(10, 2, 110));
    it.show(1, chain(10, 1, 130));
    it.show(2, chain(10, 1, 130));
    let shown = |it: &Bench| Vec::from_iter(it.policy.chains().iter().map(|it| it.tip.hash));
    assert_eq!(shown(&it), [block_at(10, 1); 2]);
    it.offer(0, Form::Tarpc, 99);
    assert_eq!(shown(&it), [block_at(10, 2)]);
}
