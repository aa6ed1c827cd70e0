//! `mine`: runs a rig until it is told to stop.

use super::alerts::send_test_alert;
use super::attendant::Attendant;
use super::display::RigDisplay;
use super::estimate::{Estimate, EstimateArgs};
use super::journal::Journal;
use super::memory::keep_memory_flat;
use super::miner::Miner;
use super::narrator::Narrator;
use super::nodes::NodeArgs;
use super::outputs::OutputArgs;
use super::reload::CredentialFlags;
use super::words::{duration, host_name, tally};
use super::{figures, sensors};
use clap::value_parser;
use std::sync::Arc;
use tip5_gpu::flags::{DeviceArgs, label};
use tip5_gpu::miner::{Rig, Source, Status};

const DEMO_SECONDS: u64 = 10;

#[derive(clap::Args)]
pub struct MineArgs {
    /// Mine a recorded puzzle with no node and no reward: for ten seconds, or as --seconds or
    /// --blocks says
    #[arg(long)]
    demo: bool,
    #[command(flatten)]
    estimate: EstimateArgs,
    #[command(flatten)]
    nodes: NodeArgs,
    /// This rig's name, for its relay and its history [default: the NAME of --address ADDRESS.NAME,
    /// or else the host name]
    #[arg(long, value_name = "NAME")]
    worker: Option<String>,
    /// Stop when this many blocks are accepted or, in a demo, found
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    blocks: Option<u64>,
    /// Stop this long after the first device is ready
    #[arg(long, value_name = "S", value_parser = value_parser!(u64).range(1..))]
    seconds: Option<u64>,
    /// Work for this percentage of the time, to keep a desktop usable. A list gives one for each card
    #[arg(
        long,
        value_name = "1..100",
        default_value = "100",
        value_delimiter = ','
    )]
    #[arg(value_parser = value_parser!(u8).range(1..=100))]
    intensity: Vec<u8>,
    /// Pause a card at this temperature, until it is 10 °C cooler. A list gives one for each card
    #[arg(long, value_name = "CELSIUS", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(u8).range(40..=120))]
    max_temp: Vec<u8>,
    #[command(flatten)]
    outputs: OutputArgs,
}

/// Returns a flag's value for each card. The flag gives one value for all, or one for each. If it
/// gives none, the result is empty.
fn for_each_card(flag: &str, values: &[u8], cards: usize) -> anyhow::Result<Vec<u8>> {
    let count = values.len();
    anyhow::ensure!(
        count <= 1 || count == cards,
        "{flag} has {count} values, and the devices in use number {cards}; give one, or one for each"
    );
    Ok(values.iter().copied().cycle().take(cards).collect())
}

pub fn run(args: MineArgs, devices: &DeviceArgs) -> anyhow::Result<()> {
    keep_memory_flat();
    let name = args
        .worker
        .clone()
        .or(args.nodes.worker())
        .unwrap_or_else(host_name);
    if args.outputs.alerts.test_alert {
        return send_test_alert(&args.outputs.alerts, &Narrator::new(name, Vec::new()));
    }
    if let Some(flag) = args.estimate.given().filter(|_| !args.demo) {
        anyhow::bail!("{flag} is only for --demo");
    }
    let plan = (!args.demo).then(|| args.nodes.plan()).transpose()?;
    let cards = devices.miners()?;
    let intensities = for_each_card("--intensity", &args.intensity, cards.len())?;
    let max_temps = for_each_card("--max-temp", &args.max_temp, cards.len())?;
    let labels = Vec::from_iter(cards.iter().map(label));

    let mut source = Source::demo();
    let mut summary = vec![(
        "mode",
        "demo: a recorded puzzle, with no node and no reward".to_owned(),
    )];
    let mut credentials = CredentialFlags::default();
    let mut state_dir = None;
    if let Some(plan) = plan {
        // The logbook keeps a rig's chart and shares between runs. Its name includes the cards, as
        // one machine may run a rig for each card, all under the host's name.
        let logbook = format!("rig {name} with {}", labels.join(", "));
        source = Source::nodes(plan.nodes.logbook(logbook));
        summary = plan.summary;
        credentials = plan.credentials;
        state_dir = plan.state_dir;
    }
    let mut attendant = Attendant::prepare(&args.outputs, Narrator::new(name.clone(), labels))?;
    let shown = Vec::from_iter(args.intensity.iter().map(u8::to_string)).join(", ");
    summary.push(("rig", name.clone()));
    summary.push(("devices", format!("{} at intensity {shown}", cards.len())));

    let mut rig = Rig::builder(source).intensity(intensities[0]).name(name);
    for card in cards {
        rig = rig.listed_device(devices.options(), card);
    }
    if let Some(count) = args.blocks {
        rig = rig.blocks(count);
    }
    let rig = Arc::new(rig.start(attendant.session.callback())?);
    for (device, intensity) in intensities.into_iter().enumerate() {
        rig.set_device_intensity(device, intensity);
    }
    for (device, limit) in max_temps.into_iter().enumerate() {
        rig.set_device_temperature_limit(device, limit.into());
    }
    sensors::watch(Arc::clone(&rig));
    let demo_limit = (args.demo && args.blocks.is_none()).then_some(DEMO_SECONDS);
    let limit = args
        .seconds
        .or(demo_limit)
        .map_or(f64::INFINITY, |it| it as f64);
    let miner = Miner::Rig(Arc::clone(&rig));
    credentials.watch(miner.clone(), None, attendant.session.log.clone());
    let timed = Arc::clone(&rig);
    // The rig stops by itself at its block limit. That limit is tested here too, as a rig that ends
    // before it is due counts as failed.
    let is_due = move || {
        if limit.is_infinite() && args.blocks.is_none() {
            return false;
        }
        let status = timed.status();
        let blocks = match args.demo {
            true => status.blocks.found,
            false => status.blocks.accepted,
        };
        status.mining_seconds >= limit || args.blocks.is_some_and(|wanted| blocks >= wanted)
    };
    attendant.session.stop_in_time(miner.clone(), is_due);
    attendant.introduce(&miner, summary, state_dir);
    let mut display = RigDisplay::new(&rig, args.demo, attendant.journal.has_table());
    attendant.attend(&miner, move |journal, moment| display.show(journal, moment))?;
    conclude(&args, &rig.status(), &mut attendant.journal);
    Ok(())
}

/// Prints the last lines of a run: each card's rate, a demo's estimate, and the summary.
fn conclude(args: &MineArgs, status: &Status, journal: &mut Journal) {
    #[derive(serde::Serialize)]
    struct Summary<'a> {
        #[serde(flatten)]
        status: &'a Status,
        estimate: Option<Estimate>,
    }
    let estimate = Estimate::new(status, &args.estimate).filter(|_| args.demo);
    journal.remarks(figures::cards(status));
    journal.remarks(estimate.iter().flat_map(Estimate::lines));
    let what = if args.demo { "demo over" } else { "stopped" };
    let blocks = tally(&status.blocks, args.demo);
    let faults: u64 = status.devices.iter().map(|it| it.faults).sum();
    let text = format!(
        "{what} after {}: average rate {}; blocks: {blocks}; faults: {faults}",
        duration(status.mining_seconds),
        crate::units::rate(status.rates.average),
    );
    journal.figures("summary", &Summary { status, estimate }, &text);
}
