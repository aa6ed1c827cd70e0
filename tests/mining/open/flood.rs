//! An open relay while other clients do their worst.

use super::pretend::{Member, Wire, connect_from};
use super::{OPEN, address_flag};
use crate::program::{API, Program};
use crate::script::{EASY, IMPOSSIBLE, Script, generation_address, until};
use serde_json::json;
use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

/// Opens an HTTP connection from an IP address of loopback.
pub type Connect = Arc<dyn Fn(IpAddr) -> std::io::Result<Wire> + Send + Sync>;

pub fn plain_connections(url: &str) -> Connect {
    let url = url.to_owned();
    Arc::new(move |source| connect_from(source, &url).map(Wire::over))
}

/// Clients that each send as fast as they are answered, until this is dropped.
pub struct Flood {
    is_over: Arc<AtomicBool>,
    pub requests: Arc<AtomicUsize>,
    pub mute_connections: Arc<AtomicUsize>,
    threads: Vec<JoinHandle<()>>,
}

impl Flood {
    /// `talkers` clients send false shares, false blocks, new addresses and new rigs. `mutes` more
    /// each try to hold 600 connections that never speak.
    pub fn start(url: &str, connect: &Connect, talkers: u8, mutes: u8) -> Self {
        let mut flood = Self {
            is_over: Arc::default(),
            requests: Arc::default(),
            mute_connections: Arc::default(),
            threads: Vec::new(),
        };
        for client in 0..talkers {
            let thread = flood.talk(Arc::clone(connect), client);
            flood.threads.push(thread);
        }
        flood.threads.push(flood.stay_mute(url.to_owned(), mutes));
        flood
    }

    fn talk(&self, connect: Connect, client: u8) -> JoinHandle<()> {
        let source = IpAddr::from([127, 1, 0, 1 + client]);
        let first_number = 1_000_000 * (1 + usize::from(client));
        let mut rogue = Member::new(connect(source).unwrap(), first_number);
        rogue.await_work();
        rogue.join();
        let report = rogue.report_of(vec![rogue.share(false); 32]);
        let report = rogue.wire.request("relay_report", report);
        let block = rogue.wire.request("mining_submitBlock", rogue.block(false));
        let join = |it| {
            rogue
                .wire
                .request("relay_join", json!([generation_address(first_number + it)]))
        };
        let joins = Vec::from_iter((0..if client % 4 == 2 { 400 } else { 1 }).map(join));

        let is_over = Arc::clone(&self.is_over);
        let requests = Arc::clone(&self.requests);
        std::thread::spawn(move || {
            for count in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                let new_rig = || {
                    rogue
                        .wire
                        .request("relay_report", json!([{"name": count.to_string()}]))
                };
                let request = match client % 4 {
                    0 => report.clone(),
                    1 => block.clone(),
                    2 => joins[count % joins.len()].clone(),
                    _ => new_rig(),
                };
                if rogue.wire.post(&request).is_err()
                    && let Ok(wire) = connect(source)
                {
                    rogue.wire = wire;
                }
                requests.fetch_add(1, Ordering::Relaxed);
            }
        })
    }

    fn stay_mute(&self, url: String, clients: u8) -> JoinHandle<()> {
        let is_over = Arc::clone(&self.is_over);
        let opened = Arc::clone(&self.mute_connections);
        std::thread::spawn(move || {
            let mut held = VecDeque::new();
            while !is_over.load(Ordering::Relaxed) {
                for client in 0..clients {
                    held.extend(connect_from([127, 2, 0, 1 + client].into(), &url));
                    opened.fetch_add(1, Ordering::Relaxed);
                }
                held.drain(..held.len().saturating_sub(600 * usize::from(clients)));
                // Loopback has only so many ports, and each is out of use for a minute after.
                std::thread::sleep(Duration::from_millis(5));
            }
        })
    }
}

impl Drop for Flood {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

#[test]
fn an_honest_rig_keeps_its_work_and_its_block_arrives() {
    let node = Script::start(IMPOSSIBLE);
    // With so few files, the mute connections soon take every place.
    let words = format!(
        "relay --listen 127.0.0.1:0 --node {} {OPEN} {API}",
        node.place
    );
    let mut relay = Program::limited("ulimit -n 400", &words);
    let url = relay.summary_row("relay");
    relay.next("work");
    let mut rig = Program::mine(&url, &format!("--worker honest {}", address_flag(1)));
    rig.next("work");

    rlimit::increase_nofile_limit(8192).unwrap();
    let flood = Flood::start(&url, &plain_connections(&url), 4, 2);
    let is_in_full_flow = |count: &AtomicUsize| count.load(Ordering::Relaxed) > 1500;
    until(|| is_in_full_flow(&flood.requests) && is_in_full_flow(&flood.mute_connections));
    node.world().set_present_difficulty(EASY);
    let block = rig.block("accepted");
    drop(flood);

    assert!(
        node.world()
            .received
            .iter()
            .all(|hash| block["hash"] == *hash)
    );
    assert!(rig.seen.iter().all(|it| it["event"] != "node_down"));
    let rigs = relay.status()["rigs"].take();
    assert!(
        rigs.as_array()
            .unwrap()
            .iter()
            .any(|it| it["name"] == "honest")
    );
}
