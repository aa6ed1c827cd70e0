//! When reasons enter and leave the verdict, and the events for that.

use super::*;

/// Judges a state once a second, with the usual settling time.
struct Onlooker {
    alarms: Alarms,
    now: u64,
    is_starting: bool,
    level: Option<VerdictLevel>,
}

/// The second of an event, whether it is an alarm, its reason's kind, and the verdict after it.
type AlarmEvent = (u64, bool, ReasonKind, VerdictLevel);

impl Onlooker {
    fn new() -> Self {
        Self {
            alarms: Alarms::new(seconds(3)),
            now: 0,
            is_starting: false,
            level: None,
        }
    }

    /// Judges `state` for `count` seconds, and returns the events. Their seconds count from this
    /// call.
    fn pass(&mut self, state: &FarmState, count: u64) -> Vec<AlarmEvent> {
        let mut told = Vec::new();
        for second in 0..count {
            let mut events = Vec::new();
            let verdict = self.alarms.update(
                judge(state),
                self.is_starting,
                seconds(self.now),
                &mut events,
            );
            self.level = verdict.map(|it| it.level);
            self.now += 1;
            told.extend(events.into_iter().map(|event| match event {
                Event::Alarm { reason, verdict } => (second, true, reason.kind, verdict),
                Event::AllClear { reason, verdict } => (second, false, reason.kind, verdict),
                other => panic!("{other:?}"),
            }));
            // The last event never disagrees with what is shown.
            assert!(told.last().is_none_or(|last| Some(last.3) == self.level));
        }
        told
    }
}

fn without_node() -> FarmState {
    let mut state = farm(2);
    state.lose_node("it is down");
    state
}

#[test]
fn a_fault_of_two_seconds_never_shows_and_one_that_lasts_has_an_alarm_and_an_all_clear() {
    let mut onlooker = Onlooker::new();
    let mut lost = without_node();
    for _ in 0..10 {
        assert_eq!(onlooker.pass(&farm(2), 1), []);
        assert_eq!(onlooker.pass(&lost, 3), []);
        assert_eq!(onlooker.level, Some(Well));
    }
    onlooker.pass(&farm(2), 1);
    assert_eq!(onlooker.pass(&lost, 120), [(3, true, NodeLost, Degraded)]);
    lost.wait(Waiting::NoNode);
    assert_eq!(onlooker.pass(&lost, 60), [(0, true, NodeLost, NotEarning)]);
    assert_eq!(onlooker.pass(&farm(2), 1), []);
    assert_eq!(onlooker.pass(&lost, 1), []);
    assert_eq!(onlooker.pass(&farm(2), 60), [(2, false, NodeLost, Well)]);
}

#[test]
fn each_further_card_that_fails_is_told_at_once() {
    let mut onlooker = Onlooker::new();
    for (letters, is_told) in [
        ("fmmm", true),
        ("fffm", true),
        ("ffmm", false),
        ("fffm", false),
    ] {
        let expected = Vec::from_iter(is_told.then_some((0, true, CardsFailed, Degraded)));
        assert_eq!(onlooker.pass(&lone_rig(letters), 10), expected, "{letters}");
    }
}

#[test]
fn a_card_that_overheats_all_day_is_told_three_times() {
    let mut onlooker = Onlooker::new();
    let mut told = Vec::new();
    for _ in 0..1000 {
        told.extend(onlooker.pass(&lone_rig("h"), 20));
        told.extend(onlooker.pass(&lone_rig("m"), 60));
    }
    assert_eq!(
        Vec::from_iter(told.iter().map(|it| it.1)),
        [true, false, true, false, true]
    );
    assert_eq!(onlooker.level, Some(Degraded));
    assert_eq!(
        onlooker.pass(&lone_rig("m"), 600),
        [(239, false, CardsPaused, Well)]
    );
}

#[test]
fn failed_cards_get_no_all_clear_just_because_their_rig_has_gone_missing() {
    let mut onlooker = Onlooker::new();
    let mut state = farm(2);
    state.rig(1).cards = cards("fm");
    onlooker.pass(&state, 10);
    state.rig(1).missing_for = Some(seconds(30));
    assert_eq!(
        onlooker.pass(&state, 600),
        [(0, true, RigMissing, Degraded)]
    );
    let cleared = [(2, false, RigMissing, Well), (2, false, CardsFailed, Well)];
    assert_eq!(onlooker.pass(&farm(2), 10), cleared);
}

#[test]
fn an_alarm_of_an_earlier_run_gets_its_all_clear_once_this_run_knows() {
    let mut state = without_node();
    state.rig(1).missing_for = Some(seconds(30));
    let mut earlier = Onlooker::new();
    earlier.pass(&state, 10);

    let mut onlooker = Onlooker::new();
    onlooker.alarms.restore(earlier.alarms.open());
    onlooker.is_starting = true;
    assert_eq!(onlooker.pass(&farm(2), 5), []);
    assert_eq!(onlooker.level, None);
    onlooker.is_starting = false;
    state.standing.sources[0].fault = None;
    let told = [
        (0, true, RigMissing, Degraded),
        (0, false, NodeLost, Degraded),
    ];
    assert_eq!(onlooker.pass(&state, 60), told);
    assert_eq!(onlooker.alarms.open().len(), 1);
}

#[test]
fn a_start_with_something_wrong_is_never_called_well() {
    let mut onlooker = Onlooker::new();
    assert_eq!(onlooker.pass(&without_node(), 3), []);
    assert_eq!(onlooker.level, None);
    assert_eq!(
        onlooker.pass(&without_node(), 1),
        [(0, true, NodeLost, Degraded)]
    );
}

#[test]
fn short_faults_that_take_turns_do_not_hide_each_other() {
    let mut onlooker = Onlooker::new();
    let mut without_peers = farm(2);
    without_peers.wait(Waiting::NoPeers);
    assert_eq!(onlooker.pass(&without_node(), 2), []);
    assert_eq!(onlooker.pass(&without_peers, 3), []);
    let told = onlooker.pass(&without_node(), 2);
    assert_eq!(told, [(1, true, NodeLost, Degraded)]);
}
