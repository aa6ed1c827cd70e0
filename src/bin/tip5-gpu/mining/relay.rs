//! `relay`: serves a node's puzzles to a farm, or to anyone.

use super::alerts::send_test_alert;
use super::attendant::{Attendant, Wish};
use super::connections::StrangerRules;
use super::figures;
use super::gate::{GateWarnings, RelayGate};
use super::http::Server;
use super::memory::keep_memory_flat;
use super::miner::Miner;
use super::narrator::Narrator;
use super::nodes::NodeArgs;
use super::outputs::OutputArgs;
use super::tokens;
use super::words::{host_name, tally};
use serde_json::json;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tip5_gpu::miner::{Access, Relay};

/// The most connections that a relay keeps open. Each rig takes one.
const CONNECTIONS: usize = 4096;
/// The most connections of one client at an open relay. It is two for each rig that one client can
/// have listed.
const CONNECTIONS_OF_A_CLIENT: usize = 512;
/// The file descriptors that are kept back from rigs, for the nodes, the state folder, the log and
/// the hooks.
const OWN_FILES: usize = 64;
const STATUS_INTERVAL: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct RelayArgs {
    /// Where rigs connect, such as 0.0.0.0:9790
    #[arg(long, value_name = "ADDR", required_unless_present = "test_alert")]
    listen: Option<SocketAddr>,
    /// Let each rig mine for its own address
    #[arg(long)]
    open: bool,
    /// Believe the X-Forwarded-For header of a reverse proxy at this IP address
    #[arg(long, value_name = "IP", value_delimiter = ',')]
    trust_proxy: Vec<IpAddr>,
    #[command(flatten)]
    nodes: NodeArgs,
    #[command(flatten)]
    outputs: OutputArgs,
}

/// Raises the limit on open files, which is usually 1,024, and returns how many rigs can then
/// connect beside `other_files`.
fn connection_limit(other_files: usize) -> std::io::Result<usize> {
    let files = rlimit::increase_nofile_limit((CONNECTIONS + other_files) as u64)?;
    let left = files.saturating_sub(other_files as u64);
    Ok(left.clamp(1, CONNECTIONS as u64) as usize)
}

pub fn run(args: RelayArgs) -> anyhow::Result<()> {
    keep_memory_flat();
    let narrator = Narrator::new(format!("relay on {}", host_name()), Vec::new());
    let Some(listen) = args.listen.filter(|_| !args.outputs.alerts.test_alert) else {
        return send_test_alert(&args.outputs.alerts, &narrator);
    };
    let mut plan = args.nodes.plan()?;
    let mut attendant = Attendant::prepare(&args.outputs, narrator)?;
    let connections = connection_limit(OWN_FILES + attendant.open_files())?;
    let mut server = Server::bind(listen, connections)?;
    let proxies = Vec::from_iter(args.trust_proxy.iter().map(IpAddr::to_canonical));
    server.strangers = args.open.then(|| StrangerRules {
        connections_of_a_client: CONNECTIONS_OF_A_CLIENT,
        proxies: proxies.clone(),
    });
    let tokens = tokens::merge(&plan.credentials.tokens);
    let who = match tokens.len() {
        0 => "with no token".to_owned(),
        1 => "with the token".to_owned(),
        count => format!("with one of {count} tokens"),
    };
    let access = Arc::new(Access::behind(proxies));
    let needs_tokens = !tokens.is_empty();
    if needs_tokens {
        access.require_tokens(tokens);
    }
    plan.summary.extend([
        ("relay", format!("http://{}", server.address)),
        ("rigs", format!("up to {connections}, {who}")),
    ]);
    if args.open {
        let terms = "a rig that gives an address is paid to that one";
        plan.summary.push(("open", terms.to_owned()));
        // An open relay always takes whole blocks, and the node gives those only for an address
        // that is named. With no `--address`, that is its wallet's newest.
        let rewards = plan.summary.iter_mut().find(|(name, _)| *name == "rewards");
        if let Some((_, payee)) = rewards.filter(|_| plan.credentials.addresses.is_empty()) {
            *payee = "the newest address of the node's wallet".to_owned();
        }
    }

    let on_event = attendant.session.callback();
    // The logbook is named by the port. Rigs know their relay by that, so it tells this relay from
    // another that shares the state folder.
    let nodes = plan
        .nodes
        .logbook(format!("relay at port {}", server.address.port()));
    let relay = Arc::new(match args.open {
        true => Relay::start_open(nodes, on_event)?,
        false => Relay::start(nodes, on_event)?,
    });
    let miner = Miner::Relay(Arc::clone(&relay));
    attendant.session.stop_in_time(miner.clone(), || false);
    let log = attendant.session.log.clone();
    let demanding = needs_tokens.then(|| Arc::clone(&access));
    plan.credentials
        .watch(miner.clone(), demanding, log.clone());
    let gate = RelayGate {
        relay: Arc::clone(&relay),
        is_open: args.open,
        access,
        warnings: GateWarnings::new(log),
    };
    server.serve(move |request, peer| gate.handle(&request, peer));
    attendant.introduce(&miner, plan.summary, plan.state_dir);
    let mut shown = Instant::now();
    attendant.attend(&miner, |journal, _| {
        if shown.elapsed() >= STATUS_INTERVAL {
            let status = relay.status();
            journal.figures("status", &status, &figures::of_relay(&status));
            shown = Instant::now();
        }
        Wish::GoOn
    })?;
    let blocks = relay.blocks();
    let text = format!("stopped; blocks: {}", tally(&blocks, false));
    attendant
        .journal
        .figures("summary", &json!({"blocks": blocks}), &text);
    Ok(())
}
