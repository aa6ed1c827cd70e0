//! Remembering the operator's rigs across restarts, so that a dead one is still missed.

use super::Farm;
use crate::miner::logbook::{ForgetOrder, RememberedRig};
use crate::miner::relay::caller::{Caller, ClientId};
use crate::miner::relay::listed_rig::ListedRig;
use crate::miner::relay::rig_key::RigKey;
use crate::miner::shares::check_name;
use std::collections::BTreeSet;
use std::time::Duration;

/// One moment by both of a relay's clocks.
#[derive(Clone, Copy)]
pub(in crate::miner::relay) struct BothClocks {
    /// The time since it started.
    pub(in crate::miner::relay) uptime: Duration,
    /// Milliseconds since 1970.
    pub(in crate::miner::relay) wall: u64,
}

impl BothClocks {
    /// When a rig was last heard from, in milliseconds since 1970.
    fn last_contact(self, rig: &ListedRig) -> u64 {
        self.wall
            .saturating_sub(rig.silence(self.uptime).as_millis() as u64)
    }
}

impl Farm {
    /// The operator's own rigs, as the logbook keeps them.
    pub(in crate::miner::relay) fn roll(&self, now: BothClocks) -> Vec<RememberedRig> {
        let own = self.rigs.iter().filter(|(_, rig)| !rig.is_guest);
        own.map(|(key, rig)| rig.to_remember(key, now.last_contact(rig)))
            .collect()
    }

    /// Lists the rigs of an earlier run. Some may have been heard from again already.
    pub(in crate::miner::relay) fn restore(
        &mut self,
        rigs: Vec<RememberedRig>,
        is_open: bool,
        now: BothClocks,
    ) {
        let mut remembered = Vec::new();
        for rig in rigs {
            let address = rig.address.as_deref();
            let caller = Caller {
                name: None,
                address,
                client: is_open.then(|| ClientId::of(address)),
            };
            let key = RigKey::new(&rig.name, None, rig.instance, &caller);
            if !key.is_guest() && check_name(&rig.name).is_ok() {
                let silence = Duration::from_millis(now.wall.saturating_sub(rig.heard));
                let origin = caller.client;
                remembered.push((key, ListedRig::remembered(rig, origin, silence, now.uptime)));
            }
        }
        // Match rigs whose very process is back first, so that no namesake takes their entries.
        remembered.sort_by_key(|(key, _)| !self.rigs.contains_key(key));
        let mut unclaimed = BTreeSet::from_iter(self.rigs.keys().cloned());
        for (key, old) in remembered {
            let heir = unclaimed.get(&key).or(unclaimed.range(key.runs()).next());
            match heir.cloned() {
                Some(heir) => {
                    unclaimed.remove(&heir);
                    self.rigs.entry(heir).and_modify(|rig| rig.inherit(old));
                }
                // This fails only if the list is full of rigs that are in touch, which matter more.
                None => _ = self.add(key, old, now.uptime),
            }
        }
    }

    /// Whether a rig that was in touch with the last run has yet to find this one.
    pub(in crate::miner::relay) fn awaits_a_rig(&self) -> bool {
        self.rigs
            .values()
            .any(|rig| rig.is_only_remembered() && !rig.is_silent)
    }

    /// Gives up on the remembered rigs that have not come back, and marks them as silent.
    pub(in crate::miner::relay) fn end_roll_call(&mut self) {
        self.give_up(ListedRig::is_only_remembered);
    }

    pub(in crate::miner::relay) fn has_absent_rig(&self) -> bool {
        self.rigs.values().any(|rig| rig.is_quiet && !rig.is_guest)
    }

    /// Forgets each quiet rig that an order names, unless it has been heard from since that order.
    pub(in crate::miner::relay) fn obey(&mut self, orders: &[ForgetOrder], now: BothClocks) {
        let is_meant = |key: &RigKey, rig: &ListedRig| {
            let names_it =
                |order: &ForgetOrder| order.rig == key.name && order.time >= now.last_contact(rig);
            rig.is_quiet && orders.iter().any(names_it)
        };
        let meant = self.rigs.iter().filter(|(key, rig)| is_meant(key, rig));
        for key in Vec::from_iter(meant.map(|(key, _)| key.clone())) {
            self.forget(&key);
        }
    }
}
