//! What `judge` makes of one state of a farm.

use super::*;
use crate::Digest;
use crate::miner::policy::UnsentBlock;

/// The verdict's level, and the kind of each reason in order.
fn outline(state: &FarmState) -> (VerdictLevel, Vec<ReasonKind>) {
    let verdict = judge(state);
    (
        verdict.level,
        verdict.reasons.iter().map(|it| it.kind).collect(),
    )
}

fn texts(state: &FarmState) -> Vec<String> {
    judge(state).reasons.into_iter().map(|it| it.text).collect()
}

#[test]
fn the_normal_pauses_change_only_the_activity() {
    let mut state = farm(200);
    assert_eq!(
        judge(&state).activity,
        "200 of 200 rigs mining block 7 on main"
    );
    for pause in [Waiting::NoPuzzle, Waiting::Sending, Waiting::LowReward] {
        state.wait(pause);
        assert_eq!(outline(&state), (Well, vec![]));
        assert!(judge(&state).activity.ends_with(&pause.to_string()));
    }
    state.standing.trouble = Some(Trouble::Idle(Waiting::LowReward, seconds(900)));
    assert_eq!(outline(&state), (NotEarning, vec![NoWork]));
}

#[test]
fn one_bad_rig_among_two_hundred_degrades_the_farm() {
    let mut state = farm(200);
    state.rig(187).cards = cards("fmffff");
    state.rig(20).cards = cards("hhhhhh");
    state.rig(3).cards = cards("mp");
    state.rig(9).trouble = Some("the node is behind".to_owned());
    state.rig(10).warning = Some("its disk is full".to_owned());
    state.rig(4).slowness = Some(0.31);
    state.rig(5).missing_for = Some(seconds(600));
    state.rig(6).is_standing_by = true;
    assert_eq!(judge(&state).level, Degraded);
    let expected = [
        "rig rig5 is missing, last heard 10 min ago",
        "rig rig9: the node is behind",
        "rig rig10: its disk is full",
        "rig rig187: 5 of 6 cards failed (#0, #2, #3, #4, #5)",
        "rig rig3: 1 of 2 cards paused (#1)",
        "rig rig20: 6 of 6 cards paused by heat (#0, #1, #2, #3, #4, #5)",
        "rig rig4: its rate is 31% of the usual",
    ];
    assert_eq!(texts(&state), expected);
    assert!(judge(&state).activity.starts_with("197 of 200 rigs"));
}

#[test]
fn a_lost_node_degrades_while_its_last_puzzle_lasts_and_is_named_with_its_cause() {
    let mut state = farm(200);
    state.lose_node("it says that the token is wrong");
    state.standing.sources[0].grace_left = Some(seconds(95));
    assert_eq!(outline(&state), (Degraded, vec![NodeLost]));
    assert!(texts(&state)[0].ends_with("(its last puzzle is mined for at most 95 s more)"));

    state.wait(Waiting::NoNode);
    state.standing.trouble = Some(Trouble::Blocked(Waiting::NoNode));
    for number in 1..=200 {
        state.rig(number).trouble = Some(Waiting::NoNode.to_string());
    }
    assert_eq!(judge(&state).level, NotEarning);
    assert_eq!(
        texts(&state),
        ["node node:1: it says that the token is wrong"]
    );
}

#[test]
fn a_pause_hides_neither_a_missing_rig_nor_having_none() {
    let mut state = farm(2);
    state.wait(Waiting::NoPuzzle);
    state.rig(1).missing_for = Some(seconds(30));
    assert_eq!(outline(&state), (Degraded, vec![RigMissing]));
    state.rig(2).cards = cards("ff");
    assert_eq!(
        outline(&state),
        (NotEarning, vec![NoRigs, RigMissing, CardsFailed])
    );

    let mut empty = farm(0);
    empty.wait(Waiting::NoPuzzle);
    assert_eq!(outline(&empty), (NotEarning, vec![NoRigs]));
    assert!(judge(&empty).activity.contains("no puzzle"));
}

#[test]
fn an_open_relay_may_be_empty_for_a_while() {
    let mut state = with_crew(Crew::Rigs {
        own: Vec::new(),
        guests: Some(0),
        is_calling_roll: false,
    });
    assert_eq!(outline(&state), (Well, vec![]));
    state.standing.trouble = Some(Trouble::NoRigs(seconds(900)));
    assert_eq!(outline(&state), (NotEarning, vec![NoRigs]));
}

#[test]
fn a_lone_rig_earns_while_any_card_can() {
    assert_eq!(outline(&lone_rig("fffffm")), (Degraded, vec![CardsFailed]));
    assert_eq!(
        outline(&lone_rig("fh")),
        (Degraded, vec![CardsFailed, CardsPaused])
    );
    assert_eq!(
        outline(&lone_rig("fp")),
        (NotEarning, vec![CardsFailed, CardsPaused])
    );
    let paused = with_crew(Crew::Cards {
        cards: cards("pp"),
        is_paused: true,
        slowness: None,
    });
    assert_eq!(outline(&paused), (NotEarning, vec![Paused]));
}

#[test]
fn what_puts_blocks_at_risk_or_slows_guessing_degrades_and_the_worst_comes_first() {
    let mut state = lone_rig("m");
    state.standing.sources[0].refuses_our_timestamps = true;
    state.standing.distrusts_proofs = true;
    state.prover_fault = Some("it does not answer".to_owned());
    state.store_fault = Some("no space".to_owned());
    state.standing.doubt = Some("the rules may have changed".to_owned());
    state.standing.trouble = Some(Trouble::Doubt("the rules may have changed".into()));
    state.standing.unsent.push(UnsentBlock {
        height: 7,
        hash: Digest::ZERO,
        cause: "no node has taken it".to_owned(),
    });
    let mut kinds = vec![
        BlockUnsent,
        RulesInDoubt,
        StoreFailing,
        ProverLost,
        ProofsRefused,
        RestampingPaused,
    ];
    assert_eq!(outline(&state), (Degraded, kinds.clone()));

    state.standing.trouble = Some(Trouble::StalledChain(seconds(7200)));
    state.wait(Waiting::Syncing);
    kinds.splice(..0, [NoWork, ChainStalled]);
    assert_eq!(outline(&state), (NotEarning, kinds));
}
