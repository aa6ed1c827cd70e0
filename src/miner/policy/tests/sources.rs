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
