//! The periodic line, and the last lines of a run.

use super::journal::{plain, tally};
use super::sensors::{DeviceReport, Report};
use super::table::{duration, short_name, si, windows};
use crate::units::rate;
use serde::Serialize;
use tip5_gpu::miner::{Proofs, RelayStatus, RigState, Status, Waiting};

const MAINNET_DIFFICULTY: f64 = 1.95e13;
const MAINNET_DATE: &str = "mainnet's at block 54,001, in September 2026";
/// Half of a block's 128 coins. The composer usually keeps the other half.
const USUAL_REWARD: f64 = 64.0;

fn prospect(waiting: Option<Waiting>, block_seconds: Option<f64>) -> String {
    match (waiting, block_seconds) {
        (Some(reason), _) => format!(", waiting: {reason}"),
        (None, Some(seconds)) => format!(", a block expected every {}", duration(seconds)),
        (None, None) => String::new(),
    }
}

/// How many proofs are in use, or why there is only one.
pub fn proofs(proofs: &Proofs) -> String {
    match &proofs.lack {
        Some(lack) => format!("proofs: only the composer's, as {}", plain(lack)),
        None => format!("proofs: {}", proofs.in_use),
    }
}

/// What a periodic line says of further proofs. Why there are none has had a line of its own.
fn with_proofs(proofs: &Proofs) -> String {
    match proofs.in_use {
        0 | 1 => String::new(),
        count => format!(", with {count} proofs"),
    }
}

pub fn shares(status: &Status) -> String {
    let (shares, expected) = (status.shares, status.expected_blocks);
    let refused = Some(shares.refused).filter(|it| *it > 0);
    let refused = refused.map_or(String::new(), |count| format!(" ({count} refused)"));
    let luck = status.luck.map_or(String::new(), |luck| {
        format!(
            ", luck {:.0}% of {expected:.3} blocks expected",
            luck * 100.0
        )
    });
    format!(
        "shares: {}{refused}, best {}{luck}",
        shares.found,
        si(shares.best)
    )
}

/// The line that stands in for a rig's table.
pub fn of_rig(report: &Report, demo: bool) -> String {
    let card = |device: &DeviceReport| {
        let heat = (device.reading.celsius).map_or(String::new(), |it| format!(" {it:.0} °C"));
        let state = format!("{:?}", device.status.state).to_lowercase();
        format!(
            "{} {state} {}{heat}",
            device.label,
            rate(device.status.rates.last_10s)
        )
    };
    let (status, cards) = (
        &report.status,
        Vec::from_iter(report.devices.iter().map(card)),
    );
    let [short, minute, long] = windows(&status.rates).map(rate);
    format!(
        "rate {short} (10 s), {minute} (60 s), {long} (15 min){}, idle {:.0}%{}; {}; {}; blocks: {}",
        with_proofs(&status.proofs),
        status.idle_share * 100.0,
        prospect(status.waiting, status.expected_block_seconds),
        cards.join(", "),
        shares(status),
        tally(&status.blocks, demo),
    )
}

pub fn of_relay(status: &RelayStatus) -> String {
    let count = |state| status.rigs.iter().filter(|rig| rig.state == state).count();
    format!(
        "rigs: {} mining and {} silent of {}; rate {} reported, {} by shares{}{}; blocks: {}",
        count(RigState::Mining),
        count(RigState::Silent),
        status.rigs.len(),
        rate(status.reported_rate),
        rate(status.measured_rate),
        with_proofs(&status.proofs),
        prospect(status.waiting, status.expected_block_seconds),
        tally(&status.blocks, false),
    )
}

/// Each card's rate, or that it never started.
pub fn cards(report: &Report) -> Vec<String> {
    let line = |DeviceReport { status, label, .. }: &DeviceReport| match status.kernel.as_str() {
        "" => format!("device {label} never started"),
        _ => format!(
            "device {label}: {} on {}",
            rate(status.rates.average),
            short_name(&plain(&status.name))
        ),
    };
    report.devices.iter().map(line).collect()
}

/// What a demo's rate would earn.
#[derive(Serialize)]
pub struct Estimate {
    difficulty: f64,
    reward: f64,
    block_seconds: f64,
    coins_per_day: f64,
}

impl Estimate {
    /// `None` if nothing was mined.
    pub fn new(rate: f64, difficulty: Option<f64>) -> Option<Self> {
        let difficulty = difficulty.unwrap_or(MAINNET_DIFFICULTY);
        (rate > 0.0).then(|| Self {
            difficulty,
            reward: USUAL_REWARD,
            block_seconds: difficulty / rate,
            coins_per_day: USUAL_REWARD * 86_400.0 * rate / difficulty,
        })
    }

    pub fn line(&self) -> String {
        let is_mainnets = self.difficulty == MAINNET_DIFFICULTY;
        let date = if is_mainnets {
            format!(" ({MAINNET_DATE})")
        } else {
            String::new()
        };
        format!(
            "at difficulty {:.2e}{date}: a block every {} on average, or {:.4} coins a day at {} a block",
            self.difficulty,
            duration(self.block_seconds),
            self.coins_per_day,
            self.reward,
        )
    }
}
