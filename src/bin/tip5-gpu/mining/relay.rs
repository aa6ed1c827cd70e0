//! `relay`: serves a node's puzzles to a farm.

use super::api::{self, Subject};
use super::figures;
use super::http::{refuse, reply, serve};
use super::journal::{Journal, tally};
use super::nodes::NodeArgs;
use super::outputs::OutputArgs;
use super::session::{LogLine, Session};
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, Request, StatusCode};
use serde_json::json;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use subtle::ConstantTimeEq;
use tip5_gpu::miner::Relay;

/// One for each rig.
const CONNECTIONS: usize = 4096;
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

pub fn run(args: Args) -> anyhow::Result<()> {
    let (token, mut plan) = (args.nodes.token()?, args.nodes.plan(None)?);
    let mut session = Session::start(args.outputs.on_event.as_deref())?;
    let mut journal = Journal::new(&args.outputs, Vec::new())?;
    // The usual soft limit of 1,024 open files would be the limit on rigs.
    let files = rlimit::increase_nofile_limit(CONNECTIONS as u64 + 64)?;
    let connections = CONNECTIONS.min(files.saturating_sub(64).max(1) as usize);
    let who = if token.is_some() {
        "with the token"
    } else {
        "with no token"
    };
    let relay = Arc::new(Relay::start(plan.nodes, session.callback())?);
    let [served, stopped] = [(); 2].map(|()| Arc::clone(&relay));
    session.stop_in_time(|| false, move || stopped.stop());
    let (log, warned) = (session.log(), Mutex::new(None::<Instant>));
    let address = serve(args.listen, connections, move |request, client| {
        if token.as_ref().is_some_and(|token| !bears(&request, token)) {
            let mut warned = warned.lock().expect("nothing panics under it");
            if warned.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
                let what = if request.headers().contains_key(AUTHORIZATION) {
                    "a wrong"
                } else {
                    "no"
                };
                let _ = log.try_send(LogLine::Notice(format!("{client} gave {what} token")));
                *warned = Some(Instant::now());
            }
            let mut response = refuse(StatusCode::UNAUTHORIZED);
            (response.headers_mut()).insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            response
        } else if request.method() == Method::POST {
            reply(
                StatusCode::OK,
                "application/json",
                served.answer_from(request.body(), &client.to_string()),
            )
        } else {
            refuse(StatusCode::METHOD_NOT_ALLOWED)
        }
    })?;
    plan.summary.push(("relay", format!("http://{address}")));
    plan.summary
        .push(("rigs", format!("up to {connections}, {who}")));
    if let Some(address) = args.outputs.api {
        let subject = Subject::Relay(Arc::clone(&relay));
        (plan.summary).extend(api::start(address, subject, plan.state_dir)?);
    }
    journal.start(&plan.summary);

    let (mut stopping, mut shown) = (false, Instant::now());
    while let Some(entries) = session.tick() {
        entries.into_iter().for_each(|entry| journal.entry(entry));
        if shown.elapsed() >= STATUS_INTERVAL {
            let status = relay.status();
            journal.status(&status, &figures::of_relay(&status));
            shown = Instant::now();
        }
        if journal.is_closed() {
            session.end();
        }
        if session.is_over() && !std::mem::replace(&mut stopping, true) {
            journal.stopping(&relay.blocks());
        }
    }
    relay.join().map_err(|error| journal.advised(error))?;
    let blocks = relay.blocks();
    let text = format!("stopped; blocks: {}", tally(&blocks, false));
    journal.figures("summary", &json!({"blocks": blocks}), &text);
    Ok(())
}
