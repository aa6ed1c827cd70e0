//! The invariants about what a machine mines, how fast, and what it says of its health.

use super::SECOND;
use super::sights::MachineActivity;
use crate::miner::Blocks;
use crate::miner::simulation::machine::Endpoint;
use crate::miner::simulation::threads::now;
use crate::miner::simulation::{World, timers};

impl World {
    /// Invariants 2, 3 and 6, for what a machine mines.
    pub(super) fn check_work(&mut self, index: usize, activity: &MachineActivity) {
        if activity.work.is_some() {
            self.log(index).last_work = now();
        }
        let machine = &self.machines[index];
        let log = &machine.process.as_ref().unwrap().log;
        // A relay has no work for a moment when it changes to another tip.
        let is_idle = now() - log.last_work >= SECOND;
        let blocks = &self.network.blocks;
        let parent = activity
            .work
            .as_ref()
            .map(|it| &blocks[blocks.place(it.parent)]);
        let source = activity.work.as_ref().and_then(|it| it.node.as_deref());
        let source = source.map(|name| machine.path_to(Endpoint::named(name)));
        let may_be_sending = log
            .last_block_news
            .is_some_and(|at| now() - at <= timers().hold + SECOND);

        for (path, sighting) in machine.paths.iter().zip(&log.sights) {
            let broken = |what: &str| format!("{what} {:?}, on machine {index}", path.endpoint);
            if let (Some(tip), Some(parent)) = (sighting.steady_tip(), parent) {
                let tip = &blocks[tip];
                let is_dead = tip.height > parent.height
                    && tip.work > parent.work
                    && tip.work >= log.heaviest_seen;
                assert!(
                    !is_dead,
                    "{}",
                    broken("invariant 6: it mines on a tip passed by")
                );
            }
            let Some(sight) = sighting.steady() else {
                continue;
            };
            let tip = &blocks[sight.tip];
            let is_fetching = path
                .slow_fetch
                .is_some_and(|(at, end)| at == sight.tip && now() < end + SECOND);
            let may_be_its_own =
                machine.is_relay && self.leads_to(path.endpoint, Endpoint::Relay(index));
            let is_taken = may_be_sending && blocks.count_ours_on(sight.tip) > 0;
            let Some(difficulty) = sight.difficulty else {
                continue;
            };
            if is_fetching || may_be_its_own || is_taken || tip.height < log.tallest_seen {
                continue;
            }
            let is_heaviest = tip.work >= log.heaviest_seen;
            let could_win = is_heaviest || tip.work + difficulty * 2 / 3 > log.heaviest_seen;
            assert!(
                !(is_idle && could_win),
                "{}",
                broken("invariant 3: it idles beside")
            );

            let Some(mined) = source.and_then(|source| log.sights[source].steady()) else {
                continue;
            };
            let is_weighed = log
                .sights
                .iter()
                .all(|it| it.steady().is_some_and(|it| it.gives_work));
            let is_lighter = is_weighed && blocks[mined.tip].work < tip.work;
            let is_better = is_heaviest && !sight.is_cut_off && (mined.is_cut_off || is_lighter);
            assert!(!is_better, "{}", broken("invariant 2: it passes over"));
        }
    }

    /// Invariant 7: a machine searches many headers at once wherever its source allows that.
    pub(super) fn check_speed(&mut self, machine: usize, activity: &MachineActivity) {
        let is_slow = activity.work.as_ref().is_some_and(|work| {
            let endpoint = Endpoint::named(work.node.as_ref().unwrap());
            let machine = &self.machines[machine];
            let log = &machine.process.as_ref().unwrap().log;
            let sight = log.sights[machine.path_to(endpoint)].steady();
            let mut refusals = log.refused_stamps.values();
            let is_wary = refusals.any(|at| now() - *at <= timers().longest_distrust);
            work.headers == 1 && sight.is_some_and(|it| it.has_variants) && !is_wary
        });
        self.limit(
            machine,
            ("invariant 7: it searches one header", 0),
            is_slow,
            SECOND,
        );
    }

    /// Invariant 5: a machine that is earning nothing says so, in its health, its log and its
    /// alarms.
    pub(super) fn check_health(&mut self, machine: usize, activity: &MachineActivity) {
        let log = self.log(machine);
        if let Some(work) = &activity.work
            && log
                .highest_mined
                .is_none_or(|(height, _)| work.height > height)
        {
            log.highest_mined = Some((work.height, now()));
        }
        let is_stalled = log
            .highest_mined
            .is_some_and(|(_, since)| now() - since > timers().stalled);
        let has_bad_sign = is_stalled || activity.is_down || !log.signs_of_new_rules.is_empty();
        let is_logged = activity.trouble == log.logged_trouble
            || activity.trouble.as_deref() == Some("starting");
        let looks_well = activity.trouble.is_none();
        let has_fault = log.logged_trouble.is_some() || log.says_disk_fails;
        let is_unheard = has_fault && log.open_alarms.is_empty();
        let has_no_work = activity.work.is_none() && now() - log.last_offer > SECOND / 2;
        let is_idle = has_no_work || !activity.is_ready;

        let state = ("invariant 5: it idles, and looks healthy", 0);
        self.limit(
            machine,
            state,
            is_idle && looks_well,
            timers().idle + SECOND,
        );
        let state = ("invariant 5: it earns nothing, and looks healthy", 0);
        self.limit(machine, state, has_bad_sign && looks_well, SECOND);
        let state = ("invariant 5: the log does not say its trouble", 0);
        self.limit(machine, state, !is_logged, 2 * SECOND);
        let state = ("invariant 5: it knows of a fault, and gives no alarm", 0);
        self.limit(machine, state, is_unheard, 10 * SECOND);

        let Blocks {
            found,
            pending,
            accepted,
            rejected,
            stale,
            orphaned,
        } = activity.counts;
        let parts = pending + accepted + rejected + stale + orphaned;
        assert_eq!(found, parts, "invariant 4: the counts do not add up");
    }
}
