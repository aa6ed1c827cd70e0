//! How much each client may ask of an open relay. It reads no clock.
//!
//! Each limit is a bucket that refills at a steady rate. All that is kept of a bucket is the time
//! at which it will be full again.

use super::caller::ClientId;
use std::collections::HashMap;
use std::time::Duration;

/// The most clients that are tracked. Further ones share one set of buckets. A client whose buckets
/// are all full is dropped at the next sweep.
const MAX_CLIENTS: usize = 65_536;
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);

/// The things that a client is limited in. Each has a bucket of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Allowance {
    /// The relay's time and traffic, in the units of [`cost`].
    Requests,
    NewAddresses,
    /// Work that does not meet its threshold. An honest rig sends none. Shares and blocks have
    /// separate buckets, so that a miner with a fault in its shares can still send a block.
    FalseShares,
    FalseBlocks,
}

/// What each step costs, in units of [`Allowance::Requests`]. A member's rig uses about three units
/// a second.
pub(super) mod cost {
    pub(in crate::miner::relay) const REQUEST: u32 = 1;
    /// A request and its reply take one more unit for each this many bytes.
    pub(in crate::miner::relay) const BYTES_A_UNIT: usize = 1024;
    /// Making a header, or hashing a share.
    pub(in crate::miner::relay) const HASHING: u32 = 2;
    /// Reading an address, checking a block, looking through all rigs, or asking the node.
    pub(in crate::miner::relay) const SLOW_STEP: u32 = 20;
}

impl Allowance {
    /// The time in which the bucket regains one unit, and how many it holds.
    fn rate(self) -> (Duration, u32) {
        match self {
            Self::Requests => (Duration::from_millis(1), 20_000),
            Self::NewAddresses => (Duration::from_secs(10), 256),
            Self::FalseShares | Self::FalseBlocks => (Duration::from_secs(4), 16),
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Requests => "requests",
            Self::NewAddresses => "new addresses",
            Self::FalseShares => "false shares",
            Self::FalseBlocks => "false blocks",
        }
    }
}

/// For each allowance, the time at which its bucket is full again.
type Buckets = [Duration; 4];

#[derive(Default)]
pub(super) struct ClientLimits {
    clients: HashMap<ClientId, Buckets>,
    overflow: Buckets,
    next_sweep: Duration,
}

impl ClientLimits {
    /// Whether the client has a unit left.
    pub(super) fn allows(
        &mut self,
        client: &ClientId,
        allowance: Allowance,
        now: Duration,
    ) -> bool {
        let (interval, size) = allowance.rate();
        let full_at = self.buckets(client, now)[allowance as usize];
        full_at.saturating_sub(now) <= interval * (size - 1)
    }

    /// Takes units from a client's bucket, even if it has too few. The client must then wait all
    /// the longer.
    pub(super) fn charge(
        &mut self,
        client: &ClientId,
        allowance: Allowance,
        units: u32,
        now: Duration,
    ) {
        let (interval, _) = allowance.rate();
        let full_at = &mut self.buckets(client, now)[allowance as usize];
        *full_at = now.max(*full_at) + interval * units;
    }

    fn buckets(&mut self, client: &ClientId, now: Duration) -> &mut Buckets {
        if now >= self.next_sweep {
            let is_in_use = |buckets: &Buckets| buckets.iter().any(|full_at| *full_at > now);
            self.clients.retain(|_, buckets| is_in_use(buckets));
            self.next_sweep = now + SWEEP_INTERVAL;
        }
        if self.clients.len() >= MAX_CLIENTS && !self.clients.contains_key(client) {
            return &mut self.overflow;
        }
        self.clients.entry(client.clone()).or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::Ipv4Addr;

    fn client(number: usize) -> ClientId {
        ClientId::Ip(Ipv4Addr::from_bits(number as u32).into())
    }

    /// How many units the client can take at this second, one by one.
    fn drain(limits: &mut ClientLimits, number: usize, allowance: Allowance, second: u64) -> usize {
        let now = Duration::from_secs(second);
        let mut taken = 0;
        while limits.allows(&client(number), allowance, now) {
            limits.charge(&client(number), allowance, 1, now);
            taken += 1;
        }
        taken
    }

    #[test]
    fn each_client_has_the_stated_burst_and_rate_of_each_allowance() {
        let mut limits = ClientLimits::default();
        for (allowance, burst, in_twenty_seconds) in [
            (Allowance::Requests, 20_000, 20_000),
            (Allowance::NewAddresses, 256, 2),
            (Allowance::FalseShares, 16, 5),
            (Allowance::FalseBlocks, 16, 5),
        ] {
            assert_eq!(drain(&mut limits, 1, allowance, 0), burst);
            assert_eq!(drain(&mut limits, 2, allowance, 0), burst);
            assert_eq!(drain(&mut limits, 1, allowance, 20), in_twenty_seconds);
        }
        assert_eq!(drain(&mut limits, 3, Allowance::Requests, 20), 20_000);
        assert_eq!(drain(&mut limits, 3, Allowance::Requests, 21), 1000);
    }

    #[test]
    fn a_full_table_frees_nobody_of_a_debt_and_empties_in_time() {
        let mut limits = ClientLimits::default();
        assert_eq!(drain(&mut limits, 0, Allowance::FalseBlocks, 0), 16);
        for number in 1..2 * MAX_CLIENTS {
            limits.charge(&client(number), Allowance::Requests, 1, Duration::ZERO);
        }
        assert_eq!(limits.clients.len(), MAX_CLIENTS);
        assert_eq!(drain(&mut limits, 0, Allowance::FalseBlocks, 1), 0);
        assert_eq!(drain(&mut limits, 1, Allowance::FalseBlocks, 100), 16);
        assert_eq!(limits.clients.len(), 1);
    }
}
