//! Compares kernels fairly on a card whose speed changes while they are timed. The caller supplies
//! the timings, so this reads no clock.

use crate::Result;
use crate::kernel::Kernel;
use std::time::Duration;

/// The rounds of a race's final heat, which decides it.
pub(super) const ROUNDS: usize = 9;

/// How a kernel with one workgroup size did in one race.
pub(super) struct RaceStanding {
    pub(super) kernel: Kernel,
    pub(super) start_time: Duration,
    pub(super) guesses_per_second: Result<f64>,
}

/// Estimates each entrant's rate. `timings[entrant][round]` is the rate that was measured in that
/// round, and there must be at least one round.
///
/// Each timing is first divided by its round's median, so a round in which the card was busy or
/// throttled is as good as any other. A median over the rounds then discards the rounds in which
/// the card's speed changed midway.
pub(super) fn fair_rates(timings: &[Vec<f64>]) -> Vec<f64> {
    let Some(first) = timings.first() else {
        return Vec::new();
    };
    let round = |round: usize| median(timings.iter().map(|rates| rates[round]));
    let paces: Vec<f64> = (0..first.len()).map(round).collect();
    let usual_pace = median(paces.iter().copied());
    let fair = |rates: &Vec<f64>| median(rates.iter().zip(&paces).map(|(rate, pace)| rate / pace));
    timings
        .iter()
        .map(|rates| usual_pace * fair(rates))
        .collect()
}

/// The order in which the entrants take their turns in a round. Every second round runs backwards,
/// so that a steady drift in the card's speed favours nobody.
pub(super) fn turns(entrants: usize, round: usize) -> impl Iterator<Item = usize> {
    (0..entrants).map(move |turn| [turn, entrants - 1 - turn][round % 2])
}

/// The median of one or more numbers. For an even count, it is the mean of the middle two.
fn median(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut numbers: Vec<f64> = numbers.collect();
    numbers.sort_by(f64::total_cmp);
    numbers[(numbers.len() - 1) / 2].midpoint(numbers[numbers.len() / 2])
}

#[test]
fn a_card_that_is_slow_for_any_one_spell_still_shows_its_fastest_kernel() {
    let true_rates = [100.0, 102.0, 80.0, 101.0, 40.0];
    let all_turns = ROUNDS * true_rates.len();
    let spells = (0..all_turns).flat_map(|start| (start..=all_turns).map(move |end| start..end));
    for spell in spells {
        let mut timings = vec![Vec::new(); true_rates.len()];
        let order = (0..ROUNDS).flat_map(|round| turns(true_rates.len(), round));
        for (turn, entrant) in order.enumerate() {
            let speed = if spell.contains(&turn) { 0.3 } else { 1.0 };
            timings[entrant].push(true_rates[entrant] * speed);
        }
        let rates = fair_rates(&timings);
        for (rate, true_rate) in rates.iter().zip(true_rates) {
            let error = rate / rates[0] - true_rate / true_rates[0];
            assert!(error.abs() < 1e-9, "{rates:?} with {spell:?} slow");
        }
    }
}
