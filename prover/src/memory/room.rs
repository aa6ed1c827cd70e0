//! Chooses the fastest plan that the card and the host have room for.

use super::budget::Budget;
use super::plan::MOST_LOG2_HEIGHT;
use super::{Plan, TRACE_BYTES_PER_ROW, needed_gib, offered_gib};
use crate::Error;
use crate::error::Setback;

/// Left free on the card, for the driver's own growth and for a miner or a desktop beside us.
const RESERVE: u64 = 128 << 20;

/// What a machine offers a proof. Sizes are in bytes unless they say otherwise.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// The caller's limit for the card.
    pub(crate) limit: u64,
    /// What the driver offers on the card, or `None` if it does not tell.
    pub(crate) budget: Option<Budget>,
    /// The host's free memory.
    pub(crate) host: u64,
    /// Whether the card's memory is the host's.
    pub(crate) is_unified: bool,
    /// Whether shaders can use a buffer in the host's memory.
    pub(crate) can_spill: bool,
    /// The most words in one matrix.
    pub(crate) widest_binding: usize,
}

impl Room {
    /// The fastest plan that fits now. If there is none, but one would fit once other programs left
    /// the card, the setback is `Busy`, and waiting may help. Otherwise it is `Failed`.
    pub(crate) fn plan(&self, log2_height: u32) -> Result<Plan, Setback> {
        let refusal = |cause: String| Error::DoesNotFit { log2_height, cause };
        let plans = self.plans_within_limit(log2_height).map_err(refusal)?;
        let budget = self.budget.unwrap_or(Budget {
            free: u64::MAX,
            total: u64::MAX,
        });
        let best_within = |bytes: u64| {
            let mut plans = plans.iter().copied();
            plans.find(|&plan| self.claim_on_card(plan) <= bytes)
        };
        let least_claim = plans.iter().map(|&plan| self.claim_on_card(plan)).min();
        let least_claim = needed_gib(least_claim.unwrap_or_default());

        let Some(on_idle_card) = best_within(budget.total) else {
            let total = offered_gib(budget.total);
            let cause = format!("it needs {least_claim} on the card, which has {total}");
            return Err(refusal(cause).into());
        };
        self.check_host(on_idle_card).map_err(refusal)?;

        let Some(plan) = best_within(budget.free) else {
            let free = offered_gib(budget.free);
            let cause = format!("it needs {least_claim} on the card, where only {free} is free");
            return Err(Setback::Busy(refusal(cause)));
        };
        match self.check_host(plan) {
            Ok(()) => Ok(plan),
            Err(cause) => Err(Setback::Busy(refusal(cause))),
        }
    }

    /// The room that will be left once a trace of this height has been recorded.
    pub(crate) fn beside_trace(self, log2_height: u32) -> Self {
        Self {
            host: self.host.saturating_sub(TRACE_BYTES_PER_ROW << log2_height),
            ..self
        }
    }

    /// Chooses a plan for a second try, after the plan `failed` has run out of memory. It is the
    /// fastest one within `bytes` on the card, or else the smallest. Only plans count that are
    /// smaller than `failed` and that the host has room for, and it is `None` if there are none.
    pub(crate) fn smaller_plan(&self, log2_height: u32, failed: Plan, bytes: u64) -> Option<Plan> {
        let mut plans = self.plans_within_limit(log2_height).ok()?;
        plans.retain(|&it| it.card_bytes() < failed.card_bytes() && self.check_host(it).is_ok());
        let within = plans.iter().find(|plan| plan.card_bytes() <= bytes);
        within.or(plans.last()).copied()
    }

    /// The plans that the GPU can run within the caller's limit, fastest first. There is at least
    /// one, or else the error says why not.
    fn plans_within_limit(&self, log2_height: u32) -> Result<Vec<Plan>, String> {
        if log2_height > MOST_LOG2_HEIGHT {
            return Err(format!("a GPU takes at most 2^{MOST_LOG2_HEIGHT} rows"));
        }
        let fastest = Plan::fastest(log2_height, self.widest_binding);
        let widest_bytes = 8 * self.widest_binding as u64;
        if fastest.least_binding_bytes() > widest_bytes {
            return Err(format!(
                "it needs a buffer of {}, and this GPU binds {}",
                needed_gib(fastest.least_binding_bytes()),
                offered_gib(widest_bytes)
            ));
        }
        let mut plans = vec![fastest];
        if self.can_spill {
            plans.extend(fastest.with_spilling());
        }
        let least = plans.iter().map(|plan| plan.card_bytes()).min();
        plans.retain(|plan| plan.card_bytes() <= self.limit);
        if plans.is_empty() {
            return Err(format!(
                "it needs {} on the card, and the limit is {}",
                needed_gib(least.unwrap_or_default()),
                offered_gib(self.limit)
            ));
        }
        Ok(plans)
    }

    /// The bytes that the driver's budget must have left for this plan. On unified memory, spilled
    /// matrices come out of the same budget, so spilling saves nothing.
    fn claim_on_card(&self, plan: Plan) -> u64 {
        let spilled = if self.is_unified {
            plan.spilled_bytes()
        } else {
            0
        };
        plan.card_bytes() + spilled + RESERVE
    }

    /// Fails, with the reason, if the host has too little memory for this plan. On unified memory,
    /// what is on the card comes out of the host's memory too.
    fn check_host(&self, plan: Plan) -> Result<(), String> {
        let (on_card, whose) = if self.is_unified {
            (
                plan.card_bytes(),
                "memory, which the GPU and the host share",
            )
        } else {
            (0, "the host's memory")
        };
        let needed = plan.host_bytes() + on_card;
        if needed <= self.host {
            return Ok(());
        }
        Err(format!(
            "it needs {} of {whose}, and {} is free",
            needed_gib(needed),
            offered_gib(self.host)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;

    fn card(free: u64, total: u64) -> Room {
        Room {
            limit: u64::MAX,
            budget: Some(Budget { free, total }),
            host: 128 * GIB,
            is_unified: false,
            can_spill: true,
            widest_binding: 1 << 28,
        }
    }

    #[track_caller]
    fn refusal(room: Room, log2_height: u32) -> String {
        match room.plan(log2_height) {
            Err(Setback::Failed(error @ Error::DoesNotFit { .. })) => error.to_string(),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_smaller_card_spills_more_and_stays_within_its_budget() {
        let plans = [16, 13, 12, 8, 4, 2].map(|gib| (gib, card(gib * GIB, 24 * GIB).plan(21)));
        let mut spilled = Vec::new();
        for (gib, plan) in plans {
            let plan = plan.unwrap();
            assert!(plan.card_bytes() <= gib * GIB);
            spilled.push(plan.spilled_bytes());
        }
        assert!(spilled[0] == 0 && spilled.is_sorted() && spilled[1] > 0);
    }

    #[test]
    fn a_full_card_is_busy_and_a_small_one_is_refused() {
        assert!(matches!(card(GIB, 8 * GIB).plan(21), Err(Setback::Busy(_))));
        assert!(refusal(card(GIB, GIB), 21).contains("on the card, which has 1.00 GiB"));

        // The host could hold the proof's work, but not what a crowded card would spill.
        let small_host = Room {
            host: 4 * GIB,
            ..card(4 * GIB, 24 * GIB)
        };
        assert!(matches!(small_host.plan(21), Err(Setback::Busy(_))));
        let small_both = Room {
            host: 4 * GIB,
            ..card(4 * GIB, 4 * GIB)
        };
        assert!(refusal(small_both, 21).contains("of the host's memory, and 4.00 GiB is free"));
    }

    #[test]
    fn unified_memory_is_counted_once() {
        let shared = |budget: u64, host: u64| Room {
            is_unified: true,
            host: host * GIB,
            ..card(budget * GIB, budget * GIB)
        };
        assert_eq!(shared(16, 16).plan(21).unwrap().spilled_bytes(), 0);
        // A card of its own with either of these budgets would prove it.
        assert!(refusal(shared(11, 14), 21).contains("which has 11.00 GiB"));
        assert!(refusal(shared(16, 12), 21).contains("which the GPU and the host share"));
    }

    #[test]
    fn the_size_that_a_refusal_names_is_enough() {
        for log2_height in 8..=MOST_LOG2_HEIGHT {
            let within = |limit| Room {
                limit,
                ..card(80 * GIB, 80 * GIB)
            };
            let text = refusal(within(1), log2_height);
            let named = text.split("it needs ").nth(1).unwrap().split(' ').next();
            let named: f64 = named.unwrap().parse().unwrap();
            let bytes = |gib: f64| (gib * GIB as f64).ceil() as u64;
            assert!(within(bytes(named)).plan(log2_height).is_ok(), "{text}");
            assert!(within(bytes(named - 0.011)).plan(log2_height).is_err());
        }
    }

    #[test]
    fn bindings_of_one_gib_take_the_tallest_proof() {
        let binding = |bytes: u64| Room {
            widest_binding: bytes as usize / 8,
            ..card(80 * GIB, 80 * GIB)
        };
        assert_eq!(binding(GIB).plan(23).unwrap().group_width, 10);
        assert!(refusal(binding(GIB / 2), 23).contains("this GPU binds 0.50 GiB"));
        assert!(refusal(binding(2 * GIB), 24).contains("at most 2^23 rows"));
    }
}
