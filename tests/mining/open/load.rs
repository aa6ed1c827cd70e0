//! The figures of an open relay in `docs/performance.md`. They depend on the machine, so no test
//! run includes them: `cargo test --test mining open::load:: -- --ignored --nocapture --test-threads 1`.

use super::flood::{Connect, Flood, plain_connections};
use super::nginx::Nginx;
use super::pretend::{Member, Wire, connect_from, socket_of};
use super::{OPEN, address_flag};
use crate::measure::{percentiles, usage_of};
use crate::program::{ADDRESS, API, PROVER_VARIABLE, Program, command};
use crate::proofs::await_proofs;
use crate::script::{EASY, IMPOSSIBLE, Script, Service, until};
use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

const POLL_REST: Duration = Duration::from_millis(600);
const POLLS_A_REPORT: usize = 17;
/// What a further proof takes on an H200.
const PROVING_TIME: Duration = Duration::from_millis(210);
/// What IPv4 and TCP, with its timestamps, add to each segment.
const SEGMENT_BYTES: u64 = 52;

pub fn tls_connections(nginx: &Nginx) -> Connect {
    let mut roots = rustls::RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_file(nginx.authority()).unwrap())
        .unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = rustls::ClientConfig::builder_with_provider(provider);
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots);
    let config = Arc::new(config.with_no_client_auth());
    let url = nginx.url.clone();
    Arc::new(move |source| {
        let name = ServerName::from(socket_of(&url).ip());
        let tls = rustls::ClientConnection::new(Arc::clone(&config), name).unwrap();
        Ok(Wire::over(rustls::StreamOwned::new(
            tls,
            connect_from(source, &url)?,
        )))
    })
}

/// Pretend members, each with an address, an IP address, a connection and a thread of its own.
#[derive(Default)]
struct Crowd {
    is_over: AtomicBool,
    started: AtomicUsize,
    ended: AtomicUsize,
    /// By a tip's height and whether there was work on it: when each member first had that.
    arrivals: Mutex<HashMap<(u64, bool), Vec<Instant>>>,
}

impl Crowd {
    fn start(count: usize, connect: &Connect) -> Arc<Self> {
        let crowd = Arc::new(Self::default());
        for number in 0..count {
            let source = Ipv4Addr::from_bits(0x7f03_0001 + number as u32);
            let member = Member::new(connect(source.into()).unwrap(), 10 + number);
            let crowd = Arc::clone(&crowd);
            std::thread::spawn(move || crowd.mine(member, number));
            sleep(Duration::from_millis(4));
        }
        until(|| crowd.started.load(Ordering::Relaxed) == count);
        crowd
    }

    /// Makes the calls that the program does. Any failure ends the thread before it is counted.
    fn mine(&self, mut member: Member, number: usize) {
        member.await_work();
        member.join();
        self.started.fetch_add(1, Ordering::Relaxed);
        let mut known_height = 0;
        let mut mined_height = 0;
        for round in (number..).take_while(|_| !self.is_over.load(Ordering::Relaxed)) {
            member.poll();
            let height = member.work["tip"]["height"].as_u64().unwrap();
            if height != known_height {
                self.note_arrival(height, false);
                known_height = height;
            }
            if height != mined_height && member.template.is_some() {
                self.note_arrival(height, true);
                mined_height = height;
            }
            if round % POLLS_A_REPORT == 0 {
                let count = if member.template.is_some() { 2 } else { 0 };
                let shares = Vec::from_iter((0..count).map(|_| member.share(true)));
                assert!(member.report(shares)["result"].is_object());
            }
            sleep(POLL_REST);
        }
        self.ended.fetch_add(1, Ordering::Relaxed);
    }

    fn note_arrival(&self, height: u64, has_work: bool) {
        let now = Instant::now();
        let mut arrivals = self.arrivals.lock().unwrap();
        arrivals.entry((height, has_work)).or_default().push(now);
    }

    /// Ends it, and returns how many members had no failure.
    fn end(&self) -> usize {
        self.is_over.store(true, Ordering::Relaxed);
        sleep(6 * POLL_REST);
        self.ended.load(Ordering::Relaxed)
    }
}

/// The bytes of the connections to this URL from these addresses, both ways and with all headers.
fn traffic(url: &str, sources: &str) -> u64 {
    let target = socket_of(url).to_string();
    let mut ss = std::process::Command::new("ss");
    let listing = ss
        .args(["-tinH", "dst", &target, "src", sources])
        .output()
        .unwrap();
    let bytes = |field: &str| match field.split_once(':')? {
        ("bytes_sent" | "bytes_received", count) => count.parse::<u64>().ok(),
        ("segs_out" | "segs_in", count) => Some(SEGMENT_BYTES * count.parse::<u64>().ok()?),
        _ => None,
    };
    String::from_utf8(listing.stdout)
        .unwrap()
        .split_whitespace()
        .filter_map(bytes)
        .sum()
}

/// A relay with blocks of 8 MiB, and 127 further proofs of 1 MiB for each.
fn full_size_relay(node: &Script) -> (Service, Program, String) {
    rlimit::increase_nofile_limit(20_000).unwrap();
    node.world().padding = 8 << 20;
    let service = Service::start(127);
    service.state().padding_words = 1 << 17;
    // It has the real timers.
    let words = format!(
        "relay --listen 127.0.0.1:0 --node {} {OPEN} {API} {ADDRESS} --json",
        node.place
    );
    let mut relay = Program::spawn(command(&words).env(PROVER_VARIABLE, service.folder()));
    let url = relay.summary_row("relay");
    await_proofs(&mut relay, 128);
    (service, relay, url)
}

#[test]
#[ignore = "a measurement"]
fn two_thousand_members_through_nginx() {
    const RIGS: usize = 2000;
    const CALM: Duration = Duration::from_secs(90);
    let node = Script::start(IMPOSSIBLE);
    let (service, mut relay, url) = full_size_relay(&node);
    let nginx = Nginx::before(&url);
    let flags = format!("-d cpu --intensity 2 --json {API} {}", address_flag(1));
    let mut real_rig = Program::spawn(&mut nginx.mine(&flags));
    await_proofs(&mut real_rig, 128);
    let crowd = Crowd::start(RIGS, &tls_connections(&nginx));
    sleep(Duration::from_secs(10));

    let sample = || {
        let bytes = ["127.3.0.0/16", "127.0.0.1"].map(|it| traffic(&nginx.url, it) as f64);
        let seconds = [relay.id(), nginx.child.id()].map(|it| usage_of(it).cpu_seconds);
        [bytes[0] / RIGS as f64, bytes[1], seconds[0], seconds[1]]
    };
    let before = sample();
    sleep(CALM);
    let after = sample();
    let [pretend, real, relays, proxys] =
        [0, 1, 2, 3].map(|it| (after[it] - before[it]) / CALM.as_secs_f64());
    println!("between blocks: {pretend:.0} B/s a pretend rig, {real:.0} B/s the real one");
    println!("cores: {relays:.2} the relay, {proxys:.2} nginx");

    let start = Instant::now();
    let mut to_tip = Vec::new();
    let mut to_work = Vec::new();
    for _ in 0..10 {
        service.state().proofs = 0;
        // The scripted node has its next proposal at once, where a real one takes a minute.
        let moved = Instant::now();
        node.world().rival();
        let height = node.world().chain.len() as u64 - 1;
        for count in 1..=127 {
            sleep(PROVING_TIME);
            service.state().proofs = count;
        }
        await_proofs(&mut real_rig, 128);
        for (delays, has_work) in [(&mut to_tip, false), (&mut to_work, true)] {
            let arrivals = crowd
                .arrivals
                .lock()
                .unwrap()
                .remove(&(height, has_work))
                .unwrap();
            assert_eq!(arrivals.len(), RIGS);
            delays.extend(arrivals.iter().map(|at| *at - moved));
        }
    }
    let usage = usage_of(relay.id());
    let cores = (usage.cpu_seconds - after[2]) / start.elapsed().as_secs_f64();
    println!("a new tip reaches a rig: {}", percentiles(to_tip));
    println!("and work on it: {}", percentiles(to_work));
    println!(
        "over those ten tips: {cores:.2} cores; peak memory {:.0} MB",
        usage.peak_bytes / 1e6
    );
    let status = relay.status();
    let addresses = status["addresses"].as_array().unwrap();
    let shares: u64 = addresses.iter().flat_map(|it| it["shares"].as_u64()).sum();
    println!("{} addresses have {shares} shares", addresses.len());
    assert_eq!(crowd.end(), RIGS);
}

#[test]
#[ignore = "a measurement"]
fn a_true_block_in_a_flood() {
    const RIGS: usize = 200;
    for is_proxied in [false, true] {
        let node = Script::start(EASY);
        let (_service, mut relay, url) = full_size_relay(&node);
        let nginx = is_proxied.then(|| Nginx::before(&url));
        let url = nginx.as_ref().map_or(url, |it| it.url.clone());
        let connect = nginx
            .as_ref()
            .map_or(plain_connections(&url), tls_connections);
        let crowd = Crowd::start(RIGS, &connect);
        let flood = Flood::start(&url, &connect, 8, 16);
        sleep(Duration::from_secs(10));

        let start = Instant::now();
        let counts =
            || [&flood.requests, &flood.mute_connections].map(|it| it.load(Ordering::Relaxed));
        let before = counts();
        let mut delays = Vec::new();
        for round in 0..10 {
            let source = IpAddr::from([127, 4, 0, 1]);
            let mut finder = Member::new(connect(source).unwrap(), 1);
            until(|| {
                finder.poll();
                sleep(POLL_REST);
                finder.work["tip"]["height"] == 1 + round && !finder.proofs.is_empty()
            });
            let block = finder.block(true);
            let calls = node.world().arrived_blocks;
            // A new connection is the worst case, as it must get past the mute ones.
            let found = Instant::now();
            connect(source).unwrap().result("mining_submitBlock", block);
            until(|| node.world().arrived_blocks > calls);
            delays.push(found.elapsed());
            relay.block("accepted");
        }
        let [requests, mutes] =
            [0, 1].map(|it| (counts()[it] - before[it]) as f64 / start.elapsed().as_secs_f64());
        println!(
            "proxied {is_proxied}: {requests:.0} bad requests and {mutes:.0} mute connections a second"
        );
        println!("from a find to the node: {}", percentiles(delays));
        println!("{} of {RIGS} honest rigs had no failure", crowd.end());
        println!(
            "peak memory {:.0} MB",
            usage_of(relay.id()).peak_bytes / 1e6
        );
    }
}
