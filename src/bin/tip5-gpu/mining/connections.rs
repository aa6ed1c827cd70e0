//! A server's open connections, and which of them is closed when there are too many.
//!
//! An open relay faces *strangers*: anyone may connect. It then limits each client's connections,
//! and has less patience with one that sends no request.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tip5_gpu::miner::Access;
use tokio::task::JoinHandle;

/// How long a client may take from one whole request to the next. This also closes a client that
/// does not read its replies, as its next request is then not read.
const PATIENCE: Duration = Duration::from_secs(20);
/// How long a stranger may take over its first request.
const FIRST_PATIENCE: Duration = Duration::from_secs(5);
/// When the server is full, strangers that have gone this long without a first request are closed
/// first.
const CROWDED_PATIENCE: Duration = Duration::from_secs(1);
/// How often the connections that have ended or are too slow are cleared away.
pub const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// The further rules of a server that anyone may reach.
pub struct StrangerRules {
    /// The most connections of one client, which is an IPv4 address or an IPv6 /64.
    pub connections_of_a_client: usize,
    /// Trusted reverse proxies. Each speaks for many clients, and so has no limit.
    pub proxies: Vec<IpAddr>,
}

/// A connection's place at the server. Its task holds this for as long as it runs, and notes each
/// request through it.
pub struct Seat {
    /// When its last whole request came.
    heard: Arc<Mutex<Option<Instant>>>,
    /// All the seats of one client share this `Arc`, so its strong count is that client's number of
    /// connections.
    _client: Arc<()>,
}

impl Seat {
    pub fn note_request(&self) {
        *self.heard.lock().expect("nothing panics under it") = Some(Instant::now());
    }
}

/// The server's record of a connection. Dropping it aborts the task, which closes the connection.
struct OpenConnection {
    task: JoinHandle<()>,
    opened: Instant,
    heard: Arc<Mutex<Option<Instant>>>,
    client: std::sync::Weak<()>,
}

impl OpenConnection {
    /// Returns whether the connection has yet to send its first request, and the time since its
    /// last request or else since it opened.
    fn silence(&self, now: Instant) -> (bool, Duration) {
        let heard = *self.heard.lock().expect("nothing panics under it");
        (heard.is_none(), now - heard.unwrap_or(self.opened))
    }
}

impl Drop for OpenConnection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

pub struct Connections {
    open: Vec<OpenConnection>,
    most: usize,
    strangers: Option<StrangerRules>,
    /// For each stranger, the `Arc` that its seats share and that counts them.
    clients: HashMap<IpAddr, std::sync::Weak<()>>,
    swept: Instant,
}

impl Connections {
    pub fn new(most: usize, strangers: Option<StrangerRules>) -> Self {
        Self {
            open: Vec::new(),
            most,
            strangers,
            clients: HashMap::new(),
            swept: Instant::now(),
        }
    }

    pub fn faces_strangers(&self) -> bool {
        self.strangers.is_some()
    }

    /// Calls `serve` to start a new connection's task, unless its client has too many.
    pub fn admit(&mut self, peer: IpAddr, serve: impl FnOnce(Seat) -> JoinHandle<()>) {
        let Some(client) = self.count_for(peer) else {
            return;
        };
        if self.open.len() >= self.most {
            self.make_room();
        }
        let heard = Arc::<Mutex<Option<Instant>>>::default();
        self.open.push(OpenConnection {
            opened: Instant::now(),
            heard: Arc::clone(&heard),
            client: Arc::downgrade(&client),
            task: serve(Seat {
                heard,
                _client: client,
            }),
        });
    }

    /// Returns the `Arc` that counts this peer's seats, or `None` if the peer may have no more. A
    /// peer with no limit gets a new one each time.
    fn count_for(&mut self, peer: IpAddr) -> Option<Arc<()>> {
        let rules = self.strangers.as_ref();
        let Some(rules) = rules.filter(|rules| !rules.proxies.contains(&peer)) else {
            return Some(Arc::default());
        };
        let known = self.clients.entry(Access::subscriber(peer)).or_default();
        if known.strong_count() >= rules.connections_of_a_client {
            return None;
        }
        let count = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&count);
        Some(count)
    }

    /// Makes room for a new connection. If clearing away the ended ones is not enough, it closes
    /// the quietest.
    ///
    /// Among strangers, those that have never spoken go first, and then those of the client that
    /// has the most. Several places are then freed at once, as a pass over all connections for each
    /// new one would be slower than a flood.
    fn make_room(&mut self) {
        self.sweep();
        let is_wary = self.faces_strangers();
        let places = if is_wary { 1 + self.most / 64 } else { 1 };
        if self.open.len() + places <= self.most {
            return;
        }
        let now = Instant::now();
        self.open.sort_by_cached_key(|connection| {
            let (is_mute, silence) = connection.silence(now);
            let is_idler = is_wary && is_mute && silence >= CROWDED_PATIENCE;
            (is_idler, connection.client.strong_count(), silence)
        });
        self.open.truncate(self.most - places);
    }

    pub fn sweep_if_due(&mut self) {
        if self.swept.elapsed() >= SWEEP_INTERVAL {
            self.sweep();
            self.clients.retain(|_, seats| seats.strong_count() > 0);
            self.swept = Instant::now();
        }
    }

    /// Lets go of the connections that have ended, and closes those that are too slow.
    fn sweep(&mut self) {
        let now = Instant::now();
        let is_wary = self.faces_strangers();
        self.open.retain(|connection| {
            let (is_mute, silence) = connection.silence(now);
            let patience = if is_wary && is_mute {
                FIRST_PATIENCE
            } else {
                PATIENCE
            };
            !connection.task.is_finished() && silence < patience
        });
    }
}

#[test]
fn a_flood_of_connections_closes_only_the_flooders_own() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let peer = |number: u8| IpAddr::from([192, 0, 2, number]);
    let rules = StrangerRules {
        connections_of_a_client: 4,
        proxies: vec![peer(9)],
    };
    let mut connections = Connections::new(12, Some(rules));
    let mut tasks = Vec::new();
    // Each pair is a peer and how often it connects. Peer 0 is the oldest, and peer 9 is a proxy.
    for (number, count) in [(0, 1), (1, 9), (2, 9), (3, 9), (9, 5)] {
        for _ in 0..count {
            connections.admit(peer(number), |seat| {
                let task = runtime.spawn(async move {
                    seat.note_request();
                    std::future::pending::<()>().await;
                });
                tasks.push((number, task.abort_handle()));
                task
            });
            runtime.block_on(tokio::task::yield_now());
        }
    }
    let open_of = |number| {
        tasks
            .iter()
            .filter(|it| it.0 == number && !it.1.is_finished())
            .count()
    };
    assert_eq!([0, 1, 2, 3, 9].map(open_of), [1, 2, 2, 2, 5]);
    assert_eq!(tasks.iter().filter(|it| it.0 == 1).count(), 4);
}
