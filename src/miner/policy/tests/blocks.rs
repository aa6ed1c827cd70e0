//! Sending found blocks, and their fates.

use super::*;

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
fn refusals_space_out_the_tries_and_a_lost_block_goes_again_within_a_second() {
    let mut it = Bench::new(1, None);
    let block = it.find(0, Form::Tarpc);
    let refusal = || Ruling::Invalid("no".into());
    let mut tries = vec![(refusal(), 5000), (refusal(), 10_000), (Ruling::Lost, 500)];
    tries.extend([(Ruling::Taken, 5000), (refusal(), 25_000)]);
    tries.extend([(refusal(), 30_000), (refusal(), 30_000)]);
    for (ruling, wait) in tries {
        assert_eq!(it.sent(), [(0, block)]);
        it.hear(0, Report::Ruling(block, ruling));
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
    let first = it.find(0, Form::Tarpc);
    let second = it.find(0, Form::Tarpc);
    it.hear(0, Report::Ruling(first, Ruling::Taken));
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
    it.hear(1, Report::Ruling(block, Ruling::Taken));
    assert_eq!(it.fate(block), None);
    it.hear(1, Report::Failure(Failure::passing("down")));
    assert_eq!(it.fate(block), Some(Fate::Rejected));

    // Only the source that gave a block is expected to know it.
    for (source, expected) in [(0, Some(Fate::Rejected)), (1, None)] {
        let mut it = Bench::new(2, None);
        let block = it.find(0, Form::Tarpc);
        it.hear(1 - source, Report::Ruling(block, Ruling::Lost));
        it.hear(source, Report::Ruling(block, Ruling::Unknown("?".into())));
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
    for block in blocks {
        it.refuse(0, block);
    }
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
    it.hear(0, Report::Ruling(block, Ruling::Lost));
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
fn the_parcel_of_a_settled_block_is_dropped_even_if_no_node_has_answered() {
    let mut it = Bench::new(1, None);
    let (mut record, parcel) = it.block(0, Form::Tarpc);
    // No source of the bench is on this network.
    record.network = crate::neptune::network::Network::Testnet(1);
    record.fate = Some(Fate::Stale);
    record.is_settled = true;
    let block = record.hash;
    it.policy.restore_block(record, vec![parcel], it.now);
    it.pass(0);
    let dropped = it.ordered(|action| match action {
        Action::DropParcels(hash) => Some(hash),
        _ => None,
    });
    assert_eq!(dropped, [block]);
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

#[test]
fn a_refused_timestamp_stops_restamping_for_that_source_alone_until_it_proves_late() {
    let mut it = Bench::new(2, None);
    let (record, mut parcel) = it.block(0, Form::Id);
    parcel.stamp = Stamp::Ours;
    let block = it.add((record, parcel));
    it.refuse(0, block);
    it.offer_stampable(1);
    it.offer_stampable(0);
    assert_eq!(it.orders(), [Ok(true), Ok(false)]);
    assert_eq!(
        it.policy.blocks().next().unwrap().reason.as_deref(),
        Some("no")
    );
    it.adopt(0, hash(77));
    assert!(it.said().contains("restamped again"));
}

#[test]
fn a_ticket_goes_to_a_relay_on_a_rival_tip_until_that_is_as_tall_as_the_block() {
    for (height, is_sent) in [(9, true), (10, true), (11, false)] {
        let mut it = Bench::new(1, None);
        it.show(0, chain(10, 2, 110));
        let block = it.block(0, Form::Ticket);
        it.show(0, chain(height, 1, 130));
        it.add(block);
        assert_eq!(it.sent().len(), usize::from(is_sent), "{height}");
    }
}

#[test]
fn a_chain_that_cannot_say_leaves_a_fate_as_it_is() {
    for is_accepted in [false, true] {
        let mut it = Bench::new(1, None);
        let block = it.find(0, Form::Tarpc);
        if is_accepted {
            it.adopt(0, block);
        }
        let tip = chain(50, 1, 999).tip;
        let no_archive = Chain::follow(None, Network::Main, tip, &[], |_| Ok::<_, ()>(None));
        it.show(0, no_archive.unwrap());
        assert_eq!(it.fate(block), is_accepted.then_some(Fate::Accepted));
    }
}
