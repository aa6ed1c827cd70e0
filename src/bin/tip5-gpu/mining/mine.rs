//! `mine`: runs a rig until it is told to stop.

use super::journal::{Journal, progress, tally};
use super::nodes::NodeArgs;
use super::sensors::{DeviceReport, Monitor};
use super::session::Session;
use super::{api, table};
use crate::device::DeviceArgs;
use clap::value_parser;
use std::net::SocketAddr;
use std::time::{Duration, Instant};
use tip5_gpu::miner::{Rig, Source};

const DEMO_SECONDS: u64 = 10;
const REDRAW: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Mine a recorded puzzle for ten seconds, with no node and no reward
    #[arg(long)]
    demo: bool,
    #[command(flatten)]
    nodes: NodeArgs,
    /// Stop when this many blocks are accepted
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    blocks: Option<u64>,
    /// Stop this long after the first device is ready
    #[arg(long, value_name = "S", value_parser = value_parser!(u64).range(1..))]
    seconds: Option<u64>,
    /// Work for this percentage of the time, to keep a desktop usable
    #[arg(long, value_name = "1..100", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u8).range(1..=100))]
    intensity: u8,
    /// Pause a card at this temperature, until it is 10 °C cooler
    #[arg(long, value_name = "CELSIUS", value_parser = value_parser!(u8).range(40..=120))]
    max_temp: Option<u8>,
    /// Serve /status, /metrics and /healthz here, such as 127.0.0.1:9788
    #[arg(long, value_name = "ADDR")]
    api: Option<SocketAddr>,
}

/// After large frees, glibc lets each thread's arena keep tens of megabytes. Setting the threshold,
/// here to its default, turns that off. It affects the whole process, so the library leaves it.
fn keep_memory_flat() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::c_int;
        const M_TRIM_THRESHOLD: c_int = -1;
        // SAFETY: this is glibc's signature. It takes no pointer, and no other thread runs yet.
        unsafe extern "C" {
            safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        }
        mallopt(M_TRIM_THRESHOLD, 128 << 10);
    }
}

pub fn run(args: Args, devices: &DeviceArgs) -> anyhow::Result<()> {
    keep_memory_flat();
    let (source, mut summary) = if args.demo {
        let mode = "demo: a recorded puzzle, with no node and no reward";
        (Source::demo(), vec![("mode", mode.to_owned())])
    } else {
        let plan = args.nodes.plan(args.nodes.token()?)?;
        (Source::nodes(plan.nodes), plan.summary)
    };
    let mut session = Session::start()?;
    let cards = devices.miners()?;
    summary.push((
        "devices",
        format!("{} at intensity {}", cards.len(), args.intensity),
    ));
    let name = gethostname::gethostname();
    let mut rig = (Rig::builder(source).intensity(args.intensity)).name(name.to_string_lossy());
    for card in cards {
        rig = rig.listed_device(devices.options(), card);
    }
    if let Some(count) = args.blocks {
        rig = rig.blocks(count);
    }
    let monitor = Monitor::start(rig.start(session.callback())?, args.max_temp, session.log());
    let demo_limit = (args.demo && args.blocks.is_none()).then_some(DEMO_SECONDS);
    let limit = (args.seconds.or(demo_limit)).map_or(f64::INFINITY, |it| it as f64);
    let [timed, stopped] = [(); 2].map(|()| monitor.clone());
    session.stop_in_time(
        move || limit.is_finite() && timed.rig.status().mining_seconds >= limit,
        move || stopped.rig.stop(),
    );
    if let Some(address) = args.api {
        let address = api::start(address, monitor.clone())?;
        summary.push(("api", format!("http://{address}/status")));
    }
    let mut journal = Journal::new(args.nodes.json);
    journal.start(&summary);
    attend(&args, &monitor, &mut session, &mut journal);

    journal.draw(&[]);
    monitor.rig.join().map_err(|error| journal.advised(error))?;
    let report = monitor.report();
    let status = &report.status;
    let what = if args.demo { "demo over" } else { "stopped" };
    let blocks = tally(&status.blocks, args.demo);
    let faults: u64 = report.devices.iter().map(|it| it.status.faults).sum();
    let text = format!(
        "{what} after {}: average rate {}; blocks: {blocks}; faults: {faults}",
        table::duration(status.mining_seconds),
        crate::units::rate(status.rates.average),
    );
    journal.figures("summary", &report, &text);
    Ok(())
}

/// Shows the rig until it has stopped.
fn attend(args: &Args, monitor: &Monitor, session: &mut Session, journal: &mut Journal) {
    let (mut next_line, line_interval) = if args.demo { (2.0, 2.0) } else { (10.0, 30.0) };
    let (mut drawn, mut stopping) = (Instant::now(), false);
    while let Some(entries) = session.tick() {
        let disturbed = !entries.is_empty();
        entries.into_iter().for_each(|entry| journal.entry(entry));
        let report = monitor.report();
        let status = &report.status;
        if journal.is_closed() {
            session.end();
        }
        if session.is_over() && !std::mem::replace(&mut stopping, true) {
            journal.stopping(&status.blocks);
        }
        if journal.has_table() {
            // A device's first opening logs to the terminal, where a redraw would erase it.
            let opening = |it: &DeviceReport| it.status.kernel.is_empty() && it.status.faults == 0;
            let due = disturbed || drawn.elapsed() >= REDRAW;
            if due && !report.devices.iter().any(opening) {
                journal.draw(&table::rows(&report, args.demo));
                drawn = Instant::now();
            }
        } else if status.mining_seconds >= next_line && !stopping {
            journal.figures("status", &report, &progress(status));
            next_line = status.mining_seconds + line_interval;
        }
    }
}
