//! The metrics of a rig and of a relay. `packaging/monitoring` has rules and a dashboard for them.

use super::exposition::{Exposition, Labels};
use crate::mining::words::windows;
use serde::Serialize;
use std::collections::{BTreeSet, HashMap};
use tip5_gpu::miner::{Blocks, Composer, Composition, DeviceState, DeviceStatus, Proofs};
use tip5_gpu::miner::{RelayStatus, RigState, RigStatus, Status, Verdict, VerdictLevel, Work};

fn flag(is_set: bool) -> Option<f64> {
    Some(u8::from(is_set).into())
}

/// The name that a variant has in JSON.
fn name_of(variant: impl Serialize) -> String {
    serde_json::json!(variant)
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

/// Returns the labels with one more added.
fn with(labels: &Labels, name: &'static str, value: impl ToString) -> Labels {
    [labels.clone(), vec![(name, value.to_string())]].concat()
}

/// What the status of a rig and that of a relay both have.
struct CommonFigures<'a> {
    role: &'static str,
    verdict: Option<&'a Verdict>,
    network: Option<&'a str>,
    is_healthy: bool,
    work: Option<&'a Work>,
    composition: Option<&'a Composition>,
    proofs: &'a Proofs,
    blocks: Blocks,
    long_rate: f64,
    block_seconds: Option<f64>,
    coins_per_day: Option<f64>,
    luck: Option<f64>,
    uptime_seconds: f64,
}

/// Gathers the [`CommonFigures`] of a rig's status or a relay's. It is a macro because the two are
/// different types that name these fields alike.
macro_rules! common_figures {
    ($role:literal, $status:ident) => {
        CommonFigures {
            role: $role,
            verdict: $status.verdict.as_ref(),
            network: $status.network.as_deref(),
            is_healthy: $status.trouble.is_none(),
            work: $status.work.as_ref(),
            composition: $status.composition.as_ref(),
            proofs: &$status.proofs,
            blocks: $status.blocks,
            long_rate: $status.long_rate,
            block_seconds: $status.expected_block_seconds,
            coins_per_day: $status.expected_coins_per_day,
            luck: $status.luck,
            uptime_seconds: $status.uptime_seconds,
        }
    };
}

fn add_verdict(out: &mut Exposition, verdict: Option<&Verdict>) {
    let number = verdict.map(|it| match it.level {
        VerdictLevel::Well => 0.0,
        VerdictLevel::Degraded => 1.0,
        _ => 2.0,
    });
    out.single(
        "verdict",
        "0 is well, 1 degraded and 2 not earning. It is absent while starting",
        number,
    );
    // A reason's text can hold a time, so as a label it would make a new series at each scrape.
    let reasons = verdict.iter().flat_map(|it| &it.reasons).map(|reason| {
        let subject = reason.subject.clone().unwrap_or_default();
        vec![
            ("kind", name_of(reason.kind)),
            ("subject", subject),
            ("level", name_of(reason.level)),
        ]
    });
    let samples = BTreeSet::from_iter(reasons)
        .into_iter()
        .map(|labels| (labels, Some(1.0)));
    out.family("reason", "1 for each reason of the verdict", samples);
}

#[rustfmt::skip]
fn add_common(out: &mut Exposition, figures: CommonFigures) {
    let CommonFigures { work, composition, blocks, .. } = figures;
    let about = vec![
        ("role", figures.role.to_owned()),
        ("version", env!("CARGO_PKG_VERSION").to_owned()),
        ("network", figures.network.unwrap_or_default().to_owned()),
    ];
    out.family("info", "1, with what this program is", [(about, Some(1.0))]);
    add_verdict(out, figures.verdict);
    out.single("healthy", "1 while /healthz answers 200", flag(figures.is_healthy));
    out.single("uptime_seconds", "Time since the start", figures.uptime_seconds);

    let fates = [
        ("pending", blocks.pending),
        ("accepted", blocks.accepted),
        ("rejected", blocks.rejected),
        ("stale", blocks.stale),
        ("orphaned", blocks.orphaned),
    ];
    let fates = fates.map(|(fate, count)| (vec![("fate", fate.to_owned())], Some(count as f64)));
    out.single("blocks_found_total", "Blocks found", blocks.found as f64);
    out.family("blocks", "Found blocks by their present fate", fates);
    out.single("luck_ratio", "Blocks found over blocks expected, across restarts", figures.luck);

    let composer = composition.and_then(|it| it.composer);
    out.single("height", "Height being mined", work.map(|it| it.height as f64));
    out.single("difficulty", "Guesses that a block takes", work.map(|it| it.difficulty));
    out.single("reward_coins", "Reward of the block", work.map(|it| it.reward));
    out.single("proofs_in_use", "Proofs of the block that are mined together", figures.proofs.in_use as f64);
    out.single("own_proposal", "1 if our own node composed the block", composer.and_then(|it| flag(it == Composer::Ours)));
    out.single("composing_seconds", "Time from the tip to the block's proposal", composition.and_then(|it| it.seconds));

    out.single("long_guesses_per_second", "Rate over six hours, pauses included", figures.long_rate);
    out.single("expected_block_seconds", "Mean time to a block at that rate", figures.block_seconds);
    out.single("expected_coins_per_day", "Mean income at that rate", figures.coins_per_day);
}

/// A rig's reply to `/metrics`.
pub fn of_rig(status: &Status) -> String {
    let mut devices = Vec::new();
    for (index, device) in status.devices.iter().enumerate() {
        let labels = vec![("device", index.to_string()), ("name", device.name.clone())];
        devices.push((labels, device));
    }
    let mut out = Exposition::default();
    let mut rates = Vec::new();
    for (labels, device) in &devices {
        for (window, rate) in ["10s", "60s", "15m"]
            .into_iter()
            .zip(windows(&device.rates))
        {
            rates.push((with(labels, "window", window), Some(rate)));
        }
    }
    out.family("guesses_per_second", "Rate over a window", rates);
    let mut each = |name, help, value: fn(&DeviceStatus) -> Option<f64>| {
        out.family(
            name,
            help,
            devices
                .iter()
                .map(|(labels, it)| (labels.clone(), value(it))),
        );
    };
    each("device_mining", "1 while a device searches", |it| {
        flag(it.state == DeviceState::Mining)
    });
    each("device_faults_total", "Faults", |it| Some(it.faults as f64));
    each("device_celsius", "Temperature", |it| it.reading.celsius);
    each("device_watts", "Power", |it| it.reading.watts);
    out.single("shares_total", "Shares found", status.shares.found as f64);
    out.single(
        "best_share",
        "Greatest difficulty that a share has met",
        status.shares.best,
    );
    out.single(
        "idle_ratio",
        "Share of time spent waiting",
        status.idle_share,
    );
    add_common(&mut out, common_figures!("rig", status));
    out.text()
}

/// Pairs each rig with its labels. Two series may not have the same labels, so each later rig of
/// the same name also gets a `twin` number.
fn label_rigs(rigs: &[RigStatus]) -> Vec<(Labels, &RigStatus)> {
    let mut seen = HashMap::new();
    let label = |rig: &RigStatus| {
        let mut labels = vec![("rig", rig.name.clone())];
        let count = seen.entry((rig.name.clone(), rig.is_guest)).or_insert(0);
        if *count > 0 {
            labels.push(("twin", count.to_string()));
        }
        *count += 1;
        if rig.is_guest {
            labels.push(("guest", "true".to_owned()));
        }
        labels
    };
    rigs.iter().map(label).zip(rigs).collect()
}

/// A relay's reply to `/metrics`.
pub fn of_relay(status: &RelayStatus) -> String {
    let rigs = label_rigs(&status.rigs);
    let mut out = Exposition::default();
    let mut each = |name, help, value: fn(&RigStatus) -> Option<f64>| {
        out.family(
            name,
            help,
            rigs.iter().map(|(labels, it)| (labels.clone(), value(it))),
        );
    };
    each("rig_up", "1 unless a rig is silent", |it| {
        flag(it.state != RigState::Silent)
    });
    each(
        "rig_measured_guesses_per_second",
        "Rate by its shares",
        |it| Some(it.measured_rate),
    );
    each(
        "rig_reported_guesses_per_second",
        "Rate by its own word",
        |it| it.reported_rate,
    );
    each("rig_shares_total", "Accepted shares", |it| {
        Some(it.shares as f64)
    });
    each(
        "rig_last_contact_seconds",
        "Time since it was heard",
        |it| Some(it.last_contact_seconds),
    );
    each("rig_celsius", "Temperature of its hottest card", |it| {
        it.cards
            .iter()
            .filter_map(|card| card.celsius)
            .reduce(f64::max)
    });
    each("rig_watts", "Power of its cards", |it| {
        it.cards
            .iter()
            .filter_map(|card| card.watts)
            .reduce(|a, b| a + b)
    });

    let mut refusals = Vec::new();
    let mut cards = Vec::new();
    let mut versions = Vec::new();
    for (labels, rig) in &rigs {
        let refused = rig.refused_shares;
        for (reason, count) in [
            ("stale", refused.stale),
            ("duplicate", refused.duplicate),
            ("invalid", refused.invalid),
        ] {
            refusals.push((with(labels, "reason", reason), Some(count as f64)));
        }
        // Strangers could fill the operator's Prometheus with series of their own making.
        if !rig.is_guest {
            for state in ["mining", "waiting", "starting", "paused", "failed"] {
                let count = rig.cards.iter().filter(|card| card.state == state).count();
                cards.push((with(labels, "state", state), Some(count as f64)));
            }
            let version = rig.version.as_deref().unwrap_or_default();
            versions.push((with(labels, "version", version), Some(1.0)));
        }
    }
    out.family("rig_refused_shares_total", "Refused shares", refusals);
    out.family(
        "rig_cards",
        "Its cards by their state, as last reported",
        cards,
    );
    out.family("rig_info", "1, with the version that it runs", versions);
    out.single(
        "farm_reported_guesses_per_second",
        "Rate of all rigs by their own word",
        status.reported_rate,
    );
    out.single(
        "farm_measured_guesses_per_second",
        "Rate of all rigs by their shares",
        status.measured_rate,
    );
    add_common(&mut out, common_figures!("relay", status));
    out.text()
}

#[test]
fn a_device_name_stays_inside_its_label_and_no_value_is_infinite() {
    let mut device = DeviceStatus::default();
    device.name = "a\"} 9\nb\\".to_owned();
    device.reading.watts = Some(f64::INFINITY);
    let mut status = Status::default();
    status.devices.push(device);
    let text = of_rig(&status);
    let line = r#"tip5_device_faults_total{device="0",name="a\"} 9 b\\"} 0"#;
    assert!(text.lines().any(|it| it == line));
    assert!(!text.contains("tip5_device_watts"));
}
