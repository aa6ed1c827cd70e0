//! A rig's usual speed.

use super::*;

fn observe(usual: &mut UsualSpeed, rate: f64, proofs: usize, count: u64) -> Option<f64> {
    for _ in 0..count {
        usual.observe(rate, SteadyWork { proofs }, 1.0);
    }
    usual.slowness()
}

#[test]
fn losing_the_further_proofs_is_not_slowness_but_losing_half_of_the_speed_is() {
    let mut usual = UsualSpeed::default();
    // These are the rates of an H200, in millions.
    assert_eq!(observe(&mut usual, 3677.0, 64, 3600), None);
    assert_eq!(observe(&mut usual, 446.0, 1, 600), None);
    assert!(observe(&mut usual, 1500.0, 64, 1).is_some_and(|part| (0.4..0.45).contains(&part)));
    assert!(
        observe(&mut usual, 2000.0, 64, 1).is_some(),
        "it must recover clearly"
    );
    assert_eq!(observe(&mut usual, 3677.0, 64, 1), None);
}

#[test]
fn a_rig_that_stays_smaller_is_taken_as_it_is_after_about_a_day() {
    let mut usual = UsualSpeed::restored(Some(8000.0));
    assert!(observe(&mut usual, 400.0, 1, 12 * 3600).is_some());
    assert_eq!(observe(&mut usual, 400.0, 1, 12 * 3600), None);
}

#[test]
fn work_is_steady_only_after_a_whole_span_with_no_pause_and_no_new_proof() {
    let mut watch = WorkWatch::default();
    for (second, proofs, is_steady) in [
        (0, Some(1), false),
        (60, Some(1), true),
        (61, Some(2), false),
        (120, Some(2), false),
        (121, Some(2), true),
        (122, None, false),
        (500, None, false),
        (501, Some(2), false),
    ] {
        watch.note(proofs, seconds(second));
        let steady = watch.steady_for(seconds(60), seconds(second));
        assert_eq!(steady.is_some(), is_steady, "{second}");
    }
}
