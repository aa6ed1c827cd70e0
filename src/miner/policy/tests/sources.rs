//! Following sources' chains, and choosing among their offers.

use super::*;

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
fn a_chain_is_read_only_as_far_as_it_has_changed() {
    let mut old = chain(40, 1, 0);
    old.look_up(&[3, 5, 12], |at| Ok::<_, ()>(Some(block_at(at, 1))))
        .unwrap();
    assert_eq!(
        [3, 4, 40, 41].map(|at| old.lacks(at)),
        [false, true, false, false]
    );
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
fn work_is_ordered_again_only_for_new_timestamps() {
    let mut it = Bench::new(1, None);
    it.pass(99_000);
    it.offer(0, Form::Tarpc, 1);
    it.pass(99_000);
    it.offer_stampable(0);
    it.pass(29_999);
    assert_eq!(it.orders(), [Ok(false), Ok(true)]);
    it.pass(1);
    assert_eq!(it.orders(), [Ok(true)]);
}

#[test]
fn the_reason_for_waiting_is_that_of_a_source_that_answers() {
    let names = vec![Some("0".into()), Some("1".into())];
    let mut it = Bench::new(2, None);
    it.policy = Policy::new(names, 0.0, Timers::default(), None);
    it.pass(0);
    assert_eq!(
        (it.orders(), it.policy.trouble()),
        (vec![], Some("starting".into()))
    );
    it.hear(1, Report::Failure(Failure::passing("down")));
    assert_eq!(it.orders(), [Err(Waiting::NoNode)]);
    assert_eq!(it.policy.trouble().unwrap(), "no node answers");
    it.show(1, chain(11, 1, 300));
    it.show(0, chain(9, 1, 100));
    assert_eq!(it.mined(), Err(Waiting::Behind));
}

#[test]
fn a_source_is_logged_when_its_state_changes() {
    let mut it = Bench::new(1, None);
    let poll = |is_cut_off| Poll {
        is_cut_off,
        ..Poll::new(Err(Waiting::NoPuzzle))
    };
    assert!(poll(true).repeats(&poll(true)) && !poll(true).repeats(&poll(false)));
    let down = || Report::Failure(Failure::passing("down"));
    for (report, expected) in [
        (down(), "NodeDown"),
        (down(), "[]"),
        (Report::Poll(poll(false)), "NodeUp"),
        (Report::Poll(poll(false)), "[]"),
        (Report::Poll(poll(true)), "has lost its node"),
        (Report::Poll(poll(true)), "[]"),
    ] {
        it.hear(0, report);
        assert!(it.said().contains(expected), "{expected}");
    }
}

#[test]
fn a_proposal_is_taken_if_it_pays_just_the_minimum() {
    let reward = Template::example().reward();
    for (minimum, expected) in [(reward, Ok(0)), (reward + 1.0, Err(Waiting::LowReward))] {
        let mut it = Bench::new(1, None);
        it.policy.min_reward = minimum;
        it.offer(0, Form::Tarpc, 1);
        assert_eq!(it.mined(), expected);
    }
}
