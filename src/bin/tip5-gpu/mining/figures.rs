//! A miner's figures as text: the status line that is logged every so often, the pieces that the
//! live table shares with it, and the last lines of a run.

use super::words::{date, duration, plain, short_name, si, tally, windows};
use crate::units::rate;
use tip5_gpu::miner::{Composer, Composition, DeviceStatus, Proofs, RelayStatus, RigState};
use tip5_gpu::miner::{Status, Verdict, Waiting};

/// The clause that says why the miner waits, or else how often it should find a block. It may be
/// empty.
fn prospect(waiting: Option<Waiting>, block_seconds: Option<f64>) -> String {
    match (waiting, block_seconds) {
        (Some(reason), _) => format!(", waiting: {reason}"),
        (None, Some(seconds)) => format!(", a block expected every {}", duration(seconds)),
        (None, None) => String::new(),
    }
}

/// The verdict's level and its worst reason.
fn verdict(verdict: Option<&Verdict>) -> String {
    let Some(verdict) = verdict else {
        return "starting".to_owned();
    };
    match &verdict.reasons[..] {
        [] => verdict.level.to_string(),
        [only] => format!("{} ({})", verdict.level, plain(&only.text)),
        [worst, others @ ..] => format!(
            "{} ({}; and {} more)",
            verdict.level,
            plain(&worst.text),
            others.len()
        ),
    }
}

/// Who composed the block and how long that took, if either is known.
pub fn composition(composition: &Composition) -> Option<String> {
    let who = composition.composer.map(|composer| match composer {
        Composer::Ours => " by our own node",
        _ => " by someone else",
    });
    let time = composition
        .seconds
        .map(|it| format!(" in {}", duration(it)));
    (who.is_some() || time.is_some()).then(|| {
        format!(
            "composed{}{}",
            who.unwrap_or_default(),
            time.unwrap_or_default()
        )
    })
}

/// How many proofs are in use, or why there is only one.
pub fn proofs(proofs: &Proofs) -> String {
    match &proofs.lack {
        Some(lack) => format!("proofs: only the composer's, as {}", plain(lack)),
        None => format!("proofs: {}", proofs.in_use),
    }
}

/// The status line's clause on further proofs. It is empty if there are none, as the reason for
/// that has been logged on a line of its own.
fn with_proofs(proofs: &Proofs) -> String {
    match proofs.in_use {
        0 | 1 => String::new(),
        count => format!(", with {count} proofs"),
    }
}

pub fn shares(status: &Status) -> String {
    let shares = status.shares;
    let expected = status.expected_blocks;
    let refused = Some(shares.refused).filter(|it| *it > 0);
    let refused = refused.map_or(String::new(), |count| format!(" ({count} refused)"));
    let luck = status.luck.map_or(String::new(), |luck| {
        format!(
            ", luck {:.0}% of {expected:.3} blocks expected",
            luck * 100.0
        )
    });
    let since = status
        .counted_since
        .map_or(String::new(), |it| format!(", since {}", date(it)));
    format!(
        "shares: {}{refused}, best {}{luck}{since}",
        shares.found,
        si(shares.best)
    )
}

/// A rig's status line, for the log file and for output that has no live table.
pub fn of_rig(status: &Status, demo: bool) -> String {
    let card = |device: &DeviceStatus| {
        let heat = device
            .reading
            .celsius
            .map_or(String::new(), |it| format!(" {it:.0} °C"));
        let state = format!("{:?}", device.state).to_lowercase();
        format!(
            "{} {state} {}{heat}",
            device.label,
            rate(device.rates.last_10s)
        )
    };
    let cards = Vec::from_iter(status.devices.iter().map(card));
    let [short, minute, long] = windows(&status.rates).map(rate);
    format!(
        "rate {short} (10 s), {minute} (60 s), {long} (15 min){}, idle {:.0}%{}; {}; {}; blocks: {}; {}",
        with_proofs(&status.proofs),
        status.idle_share * 100.0,
        prospect(status.waiting, status.expected_block_seconds),
        cards.join(", "),
        shares(status),
        tally(&status.blocks, demo),
        verdict(status.verdict.as_ref()),
    )
}

/// A relay's status line.
pub fn of_relay(status: &RelayStatus) -> String {
    let count = |state| status.rigs.iter().filter(|rig| rig.state == state).count();
    format!(
        "rigs: {} mining and {} silent of {}; rate {} reported, {} by shares{}{}; blocks: {}; {}",
        count(RigState::Mining),
        count(RigState::Silent),
        status.rigs.len(),
        rate(status.reported_rate),
        rate(status.measured_rate),
        with_proofs(&status.proofs),
        prospect(status.waiting, status.expected_block_seconds),
        tally(&status.blocks, false),
        verdict(status.verdict.as_ref()),
    )
}

/// Each card's rate, or that it never started.
pub fn cards(status: &Status) -> Vec<String> {
    let line = |device: &DeviceStatus| match device.kernel.as_str() {
        "" => format!("device {} never started", device.label),
        _ => format!(
            "device {}: {} on {}",
            device.label,
            rate(device.rates.average),
            short_name(&plain(&device.name))
        ),
    };
    status.devices.iter().map(line).collect()
}
