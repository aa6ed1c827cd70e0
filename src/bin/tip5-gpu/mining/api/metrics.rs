//! `/metrics`, in the text format of Prometheus.

use crate::mining::journal::plain;
use crate::mining::sensors::{DeviceReport, Report};
use crate::mining::table::windows;
use std::collections::HashMap;
use tip5_gpu::miner::{Blocks, DeviceState, Proofs, RelayStatus, RigState, RigStatus, Work};

/// Each sample's labels in braces, and its value if it has one.
type Samples = Vec<(String, Option<f64>)>;
/// A name, a line of help, and the samples.
type Family = (&'static str, &'static str, Samples);

fn one(value: impl Into<Option<f64>>) -> Samples {
    vec![(String::new(), value.into())]
}

fn flag(is_set: bool) -> Option<f64> {
    Some(u8::from(is_set).into())
}

/// Outside text as a label's value.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        plain(text).replace('\\', "\\\\").replace('"', "\\\"")
    )
}

fn proofs_in_use(proofs: &Proofs) -> Family {
    let help = "Proofs of the block that are mined together";
    ("proofs_in_use", help, one(proofs.in_use as f64))
}

/// What a rig and a relay both have.
#[rustfmt::skip]
fn common(is_healthy: bool, blocks: &Blocks, work: Option<&Work>, coins: Option<f64>, uptime: f64) -> Vec<Family> {
    let fates = [
        ("pending", blocks.pending),
        ("accepted", blocks.accepted),
        ("rejected", blocks.rejected),
        ("stale", blocks.stale),
        ("orphaned", blocks.orphaned),
    ];
    let fates = fates.map(|(fate, count)| (format!("{{fate=\"{fate}\"}}"), Some(count as f64)));
    vec![
        ("healthy", "1 unless it is earning nothing", one(flag(is_healthy))),
        ("blocks_found_total", "Blocks found", one(blocks.found as f64)),
        ("blocks", "Found blocks by their present fate", fates.into()),
        ("height", "Height being mined", one(work.map(|work| work.height as f64))),
        ("difficulty", "Guesses that a block takes", one(work.map(|work| work.difficulty))),
        ("reward_coins", "Reward of the block", one(work.map(|work| work.reward))),
        ("expected_coins_per_day", "Mean income", one(coins)),
        ("uptime_seconds", "Time since the start", one(uptime)),
    ]
}

pub fn of_rig(report: &Report) -> String {
    let status = &report.status;
    let each = |labels: &str, value: &dyn Fn(&DeviceReport) -> Option<f64>| -> Samples {
        let sample = |(index, device): (usize, &DeviceReport)| {
            let name = quoted(&device.status.name);
            (
                format!("{{device=\"{index}\",name={name}{labels}}}"),
                value(device),
            )
        };
        report.devices.iter().enumerate().map(sample).collect()
    };
    let window = |(index, window)| {
        let rate = |device: &DeviceReport| Some(windows(&device.status.rates)[index]);
        each(&format!(",window=\"{window}\""), &rate)
    };
    let rates = ["10s", "60s", "15m"]
        .into_iter()
        .enumerate()
        .flat_map(window);
    let mining = |it: &DeviceReport| flag(it.status.state == DeviceState::Mining);
    #[rustfmt::skip]
    let own = vec![
        ("guesses_per_second", "Rate over a window", rates.collect()),
        ("device_mining", "1 while a device searches", each("", &mining)),
        ("device_faults_total", "Faults", each("", &|it| Some(it.status.faults as f64))),
        ("device_celsius", "Temperature", each("", &|it| it.reading.celsius)),
        ("device_watts", "Power", each("", &|it| it.reading.watts)),
        ("shares_total", "Shares found", one(status.shares.found as f64)),
        ("best_share", "Greatest difficulty that a share has met", one(status.shares.best)),
        ("idle_ratio", "Share of time spent waiting", one(status.idle_share)),
        proofs_in_use(&status.proofs),
    ];
    let (work, coins) = (status.work.as_ref(), status.expected_coins_per_day);
    let common = common(
        status.trouble.is_none(),
        &status.blocks,
        work,
        coins,
        status.uptime_seconds,
    );
    text([own, common].concat())
}

pub fn of_relay(status: &RelayStatus) -> String {
    // Two series may not have the same labels, so rigs of one name are numbered.
    let mut seen = HashMap::new();
    let labels = Vec::from_iter(status.rigs.iter().map(|rig| {
        let twin = *seen.entry(&rig.name).and_modify(|it| *it += 1).or_insert(0);
        let twin = if twin > 0 {
            format!(",twin=\"{twin}\"")
        } else {
            String::new()
        };
        format!("rig={}{twin}", quoted(&rig.name))
    }));
    let each = |more: &str, value: &dyn Fn(&RigStatus) -> Option<f64>| -> Samples {
        let rigs = labels.iter().zip(&status.rigs);
        rigs.map(|(labels, rig)| (format!("{{{labels}{more}}}"), value(rig)))
            .collect()
    };
    let refused = [
        each(",reason=\"stale\"", &|it| {
            Some(it.refused_shares.stale as f64)
        }),
        each(",reason=\"duplicate\"", &|it| {
            Some(it.refused_shares.duplicate as f64)
        }),
        each(",reason=\"invalid\"", &|it| {
            Some(it.refused_shares.invalid as f64)
        }),
    ];
    let hottest = |rig: &RigStatus| {
        rig.cards
            .iter()
            .filter_map(|it| it.celsius)
            .reduce(f64::max)
    };
    let watts = |rig: &RigStatus| {
        rig.cards
            .iter()
            .filter_map(|it| it.watts)
            .reduce(|a, b| a + b)
    };
    #[rustfmt::skip]
    let own = vec![
        ("rig_up", "1 unless a rig is silent", each("", &|it| flag(it.state != RigState::Silent))),
        ("rig_measured_guesses_per_second", "Rate by its shares", each("", &|it| Some(it.measured_rate))),
        ("rig_reported_guesses_per_second", "Rate by its own word", each("", &|it| it.reported_rate)),
        ("rig_shares_total", "Accepted shares", each("", &|it| Some(it.shares as f64))),
        ("rig_refused_shares_total", "Refused shares", refused.concat()),
        ("rig_last_contact_seconds", "Time since it was heard", each("", &|it| Some(it.last_contact_seconds))),
        ("rig_celsius", "Temperature of its hottest card", each("", &hottest)),
        ("rig_watts", "Power of its cards", each("", &watts)),
        proofs_in_use(&status.proofs),
    ];
    let (work, coins) = (status.work.as_ref(), status.expected_coins_per_day);
    let common = common(
        status.trouble.is_none(),
        &status.blocks,
        work,
        coins,
        status.uptime_seconds,
    );
    text([own, common].concat())
}

fn text(families: Vec<Family>) -> String {
    let mut text = String::new();
    for (name, help, samples) in families {
        let kind = if name.ends_with("_total") {
            "counter"
        } else {
            "gauge"
        };
        text += &format!("# HELP tip5_{name} {help}\n# TYPE tip5_{name} {kind}\n");
        for (labels, value) in samples {
            text.extend(value.map(|value| format!("tip5_{name}{labels} {value}\n")));
        }
    }
    text
}

#[test]
fn a_device_name_stays_inside_its_label() {
    let mut status = tip5_gpu::miner::DeviceStatus::default();
    status.name = "a\"} 9\nb\\".to_owned();
    let report = Report {
        status: Default::default(),
        name: String::new(),
        devices: vec![DeviceReport {
            status,
            reading: Default::default(),
            label: String::new(),
        }],
    };
    let line = r#"tip5_device_faults_total{device="0",name="a\"} 9 b\\"} 0"#;
    assert!(of_rig(&report).lines().any(|it| it == line));
}
