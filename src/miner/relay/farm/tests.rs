//! Listing rigs, missing them, and remembering them.

use super::*;
use crate::miner::RigState;

const SILENCE: Duration = Duration::from_secs(30);

fn hear(farm: &mut Farm, name: &str, instance: u32, second: u64) -> Result<(), String> {
    hear_from(farm, None, name, instance, second)
}

/// As `hear`, but at an open relay if the client's IP `address` is given.
fn hear_from(
    farm: &mut Farm,
    address: Option<&str>,
    name: &str,
    instance: u32,
    second: u64,
) -> Result<(), String> {
    let report = RigReport {
        name: name.to_owned(),
        instance,
        ..RigReport::default()
    };
    let caller = Caller {
        name: None,
        address,
        client: address.map(|_| ClientId::of(address)),
    };
    let heard = farm.hear_report(report, Vec::new(), &caller, Duration::from_secs(second));
    heard.map(drop)
}

fn states(farm: &mut Farm, second: u64) -> Vec<RigState> {
    let now = Duration::from_secs(second);
    farm.watch(SILENCE, now);
    farm.status(true, now)
        .iter()
        .map(|(_, rig)| rig.state)
        .collect()
}

#[test]
fn a_restarted_rig_is_listed_once_and_twins_twice() {
    let mut farm = Farm::default();
    hear(&mut farm, "a", 1, 0).unwrap();
    hear(&mut farm, "a", 2, 1).unwrap();
    hear(&mut farm, "a", 2, 4).unwrap();
    assert_eq!(states(&mut farm, 4), [RigState::Waiting]);

    hear(&mut farm, "a", 3, 5).unwrap();
    hear(&mut farm, "a", 2, 6).unwrap();
    hear(&mut farm, "a", 3, 7).unwrap();
    assert_eq!(states(&mut farm, 35), [RigState::Waiting; 2]);
    assert_eq!(states(&mut farm, 36), [RigState::Silent, RigState::Waiting]);
}

#[test]
fn a_full_list_makes_room_only_by_forgetting_a_silent_rig() {
    let mut farm = Farm::default();
    for number in 0..MAX_RIGS {
        let _ = hear(&mut farm, &number.to_string(), 0, 0);
    }
    assert!(hear(&mut farm, "late", 0, 1).is_err_and(|it| it.contains("4096 rigs")));
    farm.watch(SILENCE, SILENCE);
    hear(&mut farm, "late", 0, 31).unwrap();
    assert_eq!(states(&mut farm, 31).len(), MAX_RIGS);
}

#[test]
fn a_stranger_can_neither_take_over_nor_push_out_the_rig_of_another() {
    let own = Some("10.0.0.1");
    let stranger = Some("192.0.2.1");
    let mut farm = Farm::default();
    hear_from(&mut farm, own, "0", 1, 0).unwrap();
    assert_eq!(farm.watch(SILENCE, SILENCE).len(), 2);
    let flood = |farm: &mut Farm, names: std::ops::Range<usize>, second| {
        let heard = names.map(|it| hear_from(farm, stranger, &it.to_string(), 1, second));
        heard.filter(Result::is_ok).count()
    };
    assert_eq!(flood(&mut farm, 0..5000, 31), MAX_RIGS_OF_A_CLIENT);
    assert_eq!(farm.watch(SILENCE, 3 * SILENCE), []);
    assert_eq!(flood(&mut farm, 5000..9000, 91), MAX_RIGS_OF_A_CLIENT);
    assert_eq!(states(&mut farm, 91).len(), 1 + MAX_RIGS_OF_A_CLIENT);

    assert_eq!(states(&mut farm, 100).len(), 1 + MAX_RIGS_OF_A_CLIENT);
    assert_eq!(states(&mut farm, 100_000), [RigState::Silent]);
    assert_eq!(farm.status(true, SILENCE)[0].1.address.as_deref(), own);
    assert_eq!(farm.counts.len(), 1);
}

const WALL: u64 = 1_800_000_000_000;

/// The clocks at `second` of a run that began `started` seconds after the first run did.
fn clocks(started: u64, second: u64) -> BothClocks {
    BothClocks {
        uptime: Duration::from_secs(second),
        wall: WALL + (started + second) * 1000,
    }
}

#[test]
fn a_restart_misses_the_dead_awaits_the_living_and_lists_each_once() {
    use RigState::{Silent, Waiting};
    let mut earlier = Farm::default();
    for (name, second) in [("dead", 0), ("dies", 40), ("quick", 40), ("slow", 40)] {
        hear(&mut earlier, name, 1, second).unwrap();
    }
    for rig in earlier.rigs.values_mut() {
        rig.shares = 5;
    }
    states(&mut earlier, 41);

    let mut farm = Farm::default();
    hear(&mut farm, "quick", 2, 0).unwrap();
    farm.restore(earlier.roll(clocks(0, 41)), false, clocks(600, 0));
    assert_eq!(states(&mut farm, 1), [Silent, Waiting, Waiting, Waiting]);
    hear(&mut farm, "slow", 2, 1).unwrap();
    assert!(farm.awaits_a_rig());
    farm.end_roll_call();
    assert_eq!(states(&mut farm, 8), [Silent, Silent, Waiting, Waiting]);
    let listed = farm.status(true, Duration::from_secs(8));
    assert!(listed.iter().all(|(_, rig)| rig.shares == 5));
    assert_eq!(listed[0].1.last_contact_seconds, 608.0);

    // The week counts from each rig's last contact, however often the relay has restarted.
    assert_eq!(states(&mut farm, 7 * 86_400 - 601).len(), 4);
    assert_eq!(states(&mut farm, 7 * 86_400 - 600).len(), 3);
}

#[test]
fn an_order_forgets_only_a_rig_that_has_not_been_heard_since_and_guests_are_not_remembered() {
    let mut farm = Farm::default();
    hear_from(&mut farm, Some("10.0.0.1"), "gone", 1, 0).unwrap();
    hear_from(&mut farm, Some("10.0.0.1"), "back", 1, 20).unwrap();
    hear_from(&mut farm, Some("192.0.2.1"), "guest", 1, 20).unwrap();
    states(&mut farm, 60);
    let order = |rig: &str| crate::miner::logbook::ForgetOrder {
        rig: rig.to_owned(),
        time: WALL + 10_000,
    };
    farm.obey(&[order("gone"), order("back")], clocks(0, 60));
    let roll = farm.roll(clocks(0, 60));
    assert_eq!(Vec::from_iter(roll.iter().map(|it| &it.name)), ["back"]);

    let mut next = Farm::default();
    next.restore(roll, true, clocks(100, 0));
    hear_from(&mut next, Some("10.0.0.1"), "back", 2, 1).unwrap();
    assert_eq!(states(&mut next, 1), [RigState::Waiting]);
}
