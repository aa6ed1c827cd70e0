//! Trouble and doubt.

use super::*;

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
