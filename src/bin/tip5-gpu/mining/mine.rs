//! `mine`: runs a rig until it is told to stop.

use super::attendant::{Attendant, Moment};
use super::figures::{self, Estimate};
use super::journal::{Journal, tally};
use super::memory::keep_memory_flat;
use super::miner::Miner;
use super::nodes::NodeArgs;
use super::outputs::OutputArgs;
use super::reload::CredentialFlags;
use super::sensors::{DeviceReport, Monitor, Report};
use super::table;
use clap::value_parser;
use std::num::NonZeroU128;
use std::time::{Duration, Instant};
use tip5_gpu::flags::{DeviceArgs, label};
use tip5_gpu::miner::{Rig, Source};

const DEMO_SECONDS: u64 = 10;
const REDRAW: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Mine a recorded puzzle for ten seconds, with no node and no reward
    #[arg(long)]
    demo: bool,
    /// End the demo with what its rate would earn at this difficulty [default: a recent one of mainnet]
    #[arg(long, value_name = "D", value_parser = super::solve::difficulty)]
    difficulty: Option<NonZeroU128>,
    #[command(flatten)]
    nodes: NodeArgs,
    /// This rig's name, for its relay and its history [default: the host name]
    #[arg(long, value_name = "NAME")]
    worker: Option<String>,
    /// Stop when this many blocks are accepted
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

/// A flag's value for each card, from one for all or from a whole list. An empty list stays empty.
fn for_each_card(flag: &str, values: &[u8], cards: usize) -> anyhow::Result<Vec<u8>> {
    let count = values.len();
    anyhow::ensure!(
        count <= 1 || count == cards,
        "{flag} has {count} values, and the devices in use number {cards}; give one, or one for each"
    );
    Ok(values.iter().copied().cycle().take(cards).collect())
}

pub fn run(args: Args, devices: &DeviceArgs) -> anyhow::Result<()> {
    keep_memory_flat();
    anyhow::ensure!(
        args.demo || args.difficulty.is_none(),
        "--difficulty is only for --demo"
    );
    let mut credentials = CredentialFlags::default();
    let (source, mut summary, state_dir, worker) = if args.demo {
        let mode = "demo: a recorded puzzle, with no node and no reward";
        (Source::demo(), vec![("mode", mode.to_owned())], None, None)
    } else {
        let plan = args.nodes.plan()?;
        credentials = plan.credentials;
        (
            Source::nodes(plan.nodes),
            plan.summary,
            plan.state_dir,
            plan.worker,
        )
    };
    let cards = devices.miners()?;
    let intensities = for_each_card("--intensity", &args.intensity, cards.len())?;
    let max_temps = for_each_card("--max-temp", &args.max_temp, cards.len())?;
    let labels = Vec::from_iter(cards.iter().map(label));
    let mut attendant = Attendant::prepare(&args.outputs, labels.clone())?;
    let name = args.worker.clone().or(worker).unwrap_or_else(host_name);
    let shown = Vec::from_iter(args.intensity.iter().map(u8::to_string)).join(", ");
    summary.push(("rig", name.clone()));
    summary.push(("devices", format!("{} at intensity {shown}", cards.len())));

    let mut rig = Rig::builder(source).intensity(intensities[0]).name(&name);
    for card in cards {
        rig = rig.listed_device(devices.options(), card);
    }
    if let Some(count) = args.blocks {
        rig = rig.blocks(count);
    }
    let rig = rig.start(attendant.session.callback())?;
    for (device, intensity) in intensities.into_iter().enumerate() {
        rig.set_device_intensity(device, intensity);
    }
    let monitor = Monitor::start(rig, name, labels, max_temps, attendant.session.log());
    let demo_limit = (args.demo && args.blocks.is_none()).then_some(DEMO_SECONDS);
    let limit = (args.seconds.or(demo_limit)).map_or(f64::INFINITY, |it| it as f64);
    let miner = Miner::Rig(monitor.clone());
    credentials.watch(miner.clone(), None, attendant.session.log());
    let timed = monitor.clone();
    let is_due = move || limit.is_finite() && timed.rig.status().mining_seconds >= limit;
    attendant.session.stop_in_time(miner.clone(), is_due);
    attendant.introduce(&miner, summary, state_dir);
    attendant.attend(&miner, display(&monitor, args.demo))?;
    conclude(&args, &monitor.report(), &mut attendant.journal);
    Ok(())
}

/// The host's name, cut to fit a rig's.
fn host_name() -> String {
    let name = gethostname::gethostname()
        .to_string_lossy()
        .replace(char::is_control, "");
    match name.is_empty() {
        true => "rig".to_owned(),
        false => name.chars().take(64).collect(),
    }
}

fn conclude(args: &Args, report: &Report, journal: &mut Journal) {
    #[derive(serde::Serialize)]
    struct Summary<'a> {
        #[serde(flatten)]
        report: &'a Report,
        estimate: Option<Estimate>,
    }
    let status = &report.status;
    let difficulty = args.difficulty.map(|it| it.get() as f64);
    let estimate = Estimate::new(status.rates.average, difficulty).filter(|_| args.demo);
    journal.remarks(
        figures::cards(report)
            .into_iter()
            .chain(estimate.as_ref().map(Estimate::line)),
    );
    let what = if args.demo { "demo over" } else { "stopped" };
    let blocks = tally(&status.blocks, args.demo);
    let faults: u64 = report.devices.iter().map(|it| it.status.faults).sum();
    let text = format!(
        "{what} after {}: average rate {}; blocks: {blocks}; faults: {faults}",
        table::duration(status.mining_seconds),
        crate::units::rate(status.rates.average),
    );
    journal.figures("summary", &Summary { report, estimate }, &text);
}

/// Shows the rig's figures: a line now and then, and the live table on a terminal.
fn display(monitor: &Monitor, is_demo: bool) -> impl FnMut(&mut Journal, Moment) {
    // These are in seconds of mining.
    let mut next_line = if is_demo { 2.0 } else { 10.0 };
    let line_interval = if is_demo { 2.0 } else { 30.0 };
    let mut drawn = Instant::now();
    move |journal, moment| {
        if moment.is_stopping {
            return journal.draw(&[]);
        }
        let report = monitor.report();
        if report.status.mining_seconds >= next_line {
            journal.status(&report, &figures::of_rig(&report, is_demo));
            next_line = report.status.mining_seconds + line_interval;
        }
        // A device's first opening logs to the terminal, where a redraw would erase it.
        let is_opening = |it: &DeviceReport| it.status.kernel.is_empty() && it.status.faults == 0;
        let is_due = moment.has_printed || drawn.elapsed() >= REDRAW;
        if journal.has_table() && is_due && !report.devices.iter().any(is_opening) {
            journal.draw(&table::rows(&report, is_demo));
            drawn = Instant::now();
        }
    }
}
