//! `relay`: serves a node's puzzles to a farm.

use super::http::{refuse, reply, serve};
use super::journal::{Journal, tally};
use super::nodes::NodeArgs;
use super::session::Session;
use hyper::body::Bytes;
use hyper::header::{AUTHORIZATION, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, Request, StatusCode};
use serde_json::json;
use std::net::SocketAddr;
use std::sync::Arc;
use subtle::ConstantTimeEq;
use tip5_gpu::miner::Relay;

/// One for each rig.
const CONNECTIONS: usize = 4096;

#[derive(clap::Args)]
pub struct Args {
    /// Where rigs connect, such as 0.0.0.0:9790
    #[arg(long, value_name = "ADDR")]
    listen: SocketAddr,
    #[command(flatten)]
    nodes: NodeArgs,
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
    let mut session = Session::start()?;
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
    let address = serve(args.listen, connections, move |request, client| {
        if token.as_ref().is_some_and(|token| !bears(&request, token)) {
            let mut response = refuse(StatusCode::UNAUTHORIZED);
            (response.headers_mut()).insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            response
        } else if request.method() == Method::POST {
            reply(
                StatusCode::OK,
                "application/json",
                served.answer_rig(request.body(), &client.to_string()),
            )
        } else {
            refuse(StatusCode::METHOD_NOT_ALLOWED)
        }
    })?;
    plan.summary.push(("relay", format!("http://{address}")));
    plan.summary
        .push(("rigs", format!("up to {connections}, {who}")));
    let mut journal = Journal::new(args.nodes.json);
    journal.start(&plan.summary);

    let mut stopping = false;
    while let Some(entries) = session.tick() {
        entries.into_iter().for_each(|entry| journal.entry(entry));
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
