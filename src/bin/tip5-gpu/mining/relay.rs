//! `relay`: serves a node's puzzles to a farm.

use super::attendant::Attendant;
use super::figures;
use super::http::{Server, refuse, reply};
use super::journal::tally;
use super::miner::Miner;
use super::nodes::NodeArgs;
use super::outputs::OutputArgs;
use super::session::LogLine;
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, Request, Response, StatusCode};
use serde_json::json;
use std::net::{IpAddr, SocketAddr};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use subtle::ConstantTimeEq;
use tip5_gpu::miner::Relay;

/// One for each rig.
const CONNECTIONS: usize = 4096;
/// The open files that rigs leave for the nodes, the state folder, the log and the hooks.
const OWN_FILES: usize = 64;
const STATUS_INTERVAL: Duration = Duration::from_secs(30);
/// Strangers can cause this warning, so the log gets at most one so often.
const WARNING_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// Where rigs connect, such as 0.0.0.0:9790
    #[arg(long, value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    nodes: NodeArgs,
    #[command(flatten)]
    outputs: OutputArgs,
}

fn bears(request: &Request<Bytes>, token: &str) -> bool {
    let header = request.headers().get(AUTHORIZATION);
    let parts = header.and_then(|value| value.to_str().ok()?.split_once(' '));
    parts.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer") && given.as_bytes().ct_eq(token.as_bytes()).into()
    })
}

/// Answers rigs, and turns away those that lack the token.
fn handler(
    relay: Arc<Relay>,
    token: Option<String>,
    log: SyncSender<LogLine>,
) -> impl Fn(Request<Bytes>, IpAddr) -> Response<String> {
    let warned = Mutex::new(None::<Instant>);
    move |request, client| {
        if token.as_ref().is_some_and(|token| !bears(&request, token)) {
            let mut warned = warned.lock().expect("nothing panics under it");
            if warned.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
                let has_one = request.headers().contains_key(AUTHORIZATION);
                let what = if has_one { "a wrong" } else { "no" };
                let _ = log.try_send(LogLine::Notice(format!("{client} gave {what} token")));
                *warned = Some(Instant::now());
            }
            let mut response = refuse(StatusCode::UNAUTHORIZED);
            (response.headers_mut()).insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            response
        } else if request.method() == Method::POST {
            let answer = relay.answer_from(request.body(), &client.to_string());
            reply(StatusCode::OK, "application/json", answer)
        } else {
            refuse(StatusCode::METHOD_NOT_ALLOWED)
        }
    }
}

/// How many rigs can connect. The usual soft limit of 1,024 open files is raised for them.
fn connection_limit(other_files: usize) -> std::io::Result<usize> {
    let files = rlimit::increase_nofile_limit((CONNECTIONS + other_files) as u64)?;
    let left = files.saturating_sub(other_files as u64);
    Ok(left.clamp(1, CONNECTIONS as u64) as usize)
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mut plan = args.nodes.plan()?;
    let mut attendant = Attendant::prepare(&args.outputs, Vec::new())?;
    let connections = connection_limit(OWN_FILES + attendant.open_files())?;
    let server = Server::bind(args.listen, connections)?;
    let who = match plan.token {
        Some(_) => "with the token",
        None => "with no token",
    };
    plan.summary.extend([
        ("relay", format!("http://{}", server.address)),
        ("rigs", format!("up to {connections}, {who}")),
    ]);

    let relay = Arc::new(Relay::start(plan.nodes, attendant.session.callback())?);
    let miner = Miner::Relay(Arc::clone(&relay));
    attendant.session.stop_in_time(miner.clone(), || false);
    server.serve(handler(
        Arc::clone(&relay),
        plan.token,
        attendant.session.log(),
    ));
    attendant.introduce(&miner, plan.summary, plan.state_dir);
    let mut shown = Instant::now();
    attendant.attend(&miner, |journal, _| {
        if shown.elapsed() >= STATUS_INTERVAL {
            let status = relay.status();
            journal.status(&status, &figures::of_relay(&status));
            shown = Instant::now();
        }
    })?;
    let blocks = relay.blocks();
    let text = format!("stopped; blocks: {}", tally(&blocks, false));
    attendant
        .journal
        .figures("summary", &json!({"blocks": blocks}), &text);
    Ok(())
}
