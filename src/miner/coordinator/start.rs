//! The start-up that a rig and a relay share.

use super::holds::Holds;
use super::overseer::Overseer;
use super::{Coordinator, JobConsumer, Message};
use crate::miner::demo::Demo;
use crate::miner::link::SourceLink;
use crate::miner::logbook::Logbook;
use crate::miner::node::{Connect, Dialer, SharedCredentials, Tokens, connector};
use crate::miner::policy::{Policy, RelayRole};
use crate::miner::prover_link::{AskProver, ProverLink, ask_service};
use crate::miner::runtime::{Joiner, Mailbox, Post, Runtime, SystemRuntime};
use crate::miner::shares::Reporter;
use crate::miner::store::{Chore, Clerk, Disk, Store, SystemDisk};
use crate::miner::timers::Timers;
use crate::miner::{Address, Event, History, Nodes, Status, lock};
use crate::neptune::header::HEADERS_AT_ONCE;
use crate::{Error, Result};
use std::sync::{Arc, Mutex};

/// All that a miner needs from the outside world: clocks, threads, a disk, and ways to reach its
/// sources and the prover's service. The simulation supplies models of these.
pub(in crate::miner) struct Platform {
    pub(in crate::miner) runtime: Arc<dyn Runtime>,
    pub(in crate::miner) disk: Arc<dyn Disk>,
    pub(in crate::miner) connector: fn(Dialer) -> Connect,
    pub(in crate::miner) ask_prover: AskProver,
}

impl Platform {
    pub(in crate::miner) fn system() -> Self {
        Self {
            runtime: Arc::new(SystemRuntime::new()),
            disk: Arc::new(SystemDisk::default()),
            connector,
            ask_prover: ask_service,
        }
    }
}

impl Coordinator {
    /// Starts a link to each node, and starts reading what earlier runs left in the state folder. A
    /// relay passes its `role`, and a rig passes its `reporter`.
    pub(in crate::miner) fn for_nodes(
        platform: Platform,
        nodes: Nodes,
        role: Option<RelayRole>,
        reporter: Option<Arc<Reporter>>,
    ) -> Result<Self> {
        nodes.check()?;
        let credentials = Arc::new(SharedCredentials::new(&nodes.list));
        credentials.set_addresses(nodes.addresses)?;
        credentials.set_tokens(nodes.tokens);
        let is_open_relay = role.is_some_and(|role| role.is_open);
        let runtime = &platform.runtime;
        let timers = nodes.timers;
        let names = nodes.list.iter().map(|it| Some(it.to_string())).collect();
        let mut policy = Policy::new(names, nodes.min_reward, timers, role);
        if nodes.state_dir.is_some() {
            policy = policy.with_room_for_proofs(nodes.limits.proof_sets);
        }
        let mut coordinator = Self::new(runtime, policy, timers, nodes.limits.headers);

        for node in nodes.list {
            let dialer = Dialer {
                node,
                credentials: Arc::clone(&credentials),
                timers,
                runtime: Arc::clone(runtime),
                reporter: reporter.clone(),
                needs_whole_blocks: is_open_relay,
            };
            coordinator.link((platform.connector)(dialer))?;
        }
        coordinator.credentials = Some(credentials);
        if let Some(folder) = nodes.state_dir {
            let post = coordinator.post();
            let report = move |outcome| post.send(Message::Store(outcome));
            let store = Store::new(platform.disk, &folder);
            coordinator.clerk = Some(Clerk::start(store, runtime, timers, report)?);
            coordinator.store(Chore::Probe);
            coordinator.store(Chore::ReadBlocks);
            if role.is_some() {
                coordinator.store(Chore::ReadProposals);
            }
            coordinator.store(Chore::ListProofs);
            let owner = match (role, &reporter) {
                (Some(_), _) => "relay".to_owned(),
                (None, reporter) => format!("rig {}", reporter.as_ref().map_or("", |it| &it.name)),
            };
            let reading = coordinator
                .overseer
                .open_logbook(nodes.logbook.as_ref().unwrap_or(&owner));
            coordinator.store(reading);
            if is_open_relay {
                coordinator.store(Chore::ReadAccounts);
            }

            let post = coordinator.post();
            let report = move |block, news| post.send(Message::Prover(block, news));
            let link = ProverLink::start(runtime, platform.ask_prover, timers, report)?;
            coordinator.prover = Some(link);
        }
        Ok(coordinator)
    }

    pub(in crate::miner) fn for_demo(platform: Platform, rig: Arc<Mutex<Status>>) -> Result<Self> {
        let timers = Timers::default();
        let policy = Policy::new(vec![None], 0.0, timers, None);
        let mut coordinator = Self::new(&platform.runtime, policy, timers, HEADERS_AT_ONCE);
        coordinator.link(Box::new(move || Ok(Box::new(Demo::new(Arc::clone(&rig))))))?;
        Ok(coordinator)
    }

    fn new(runtime: &Arc<dyn Runtime>, policy: Policy, timers: Timers, headers: usize) -> Self {
        Self {
            policy,
            runtime: Arc::clone(runtime),
            credentials: None,
            timers,
            headers,
            mailbox: Mailbox::new(runtime),
            links: Vec::new(),
            clerk: None,
            prover: None,
            overseer: Overseer::new(runtime, timers),
            holds: Holds::new(timers.disk),
            unsealed: Default::default(),
            job: None,
            job_notice: None,
            released: None,
            released_work: None,
            events: Vec::new(),
        }
    }

    /// Starts the link to the policy's next source.
    fn link(&mut self, connect: Connect) -> Result<()> {
        let index = self.links.len();
        let post = self.post();
        let report = move |report| post.send(Message::Source(index, report));
        let link = SourceLink::start(&self.runtime, connect, self.timers, report)?;
        self.links.push(link);
        Ok(())
    }

    pub(in crate::miner) fn post(&self) -> Post<Message> {
        self.mailbox.post()
    }

    /// Runs the coordinator on a new thread of this name. [`Event::Stopped`] is its last event.
    pub(in crate::miner) fn spawn(
        self,
        name: &str,
        mut consumer: impl JobConsumer + Send + 'static,
        mut on_event: impl FnMut(Event) + Send + 'static,
    ) -> Result<Running> {
        let post = self.post();
        let credentials = self.credentials.clone();
        let logbook = Arc::clone(&self.overseer.logbook);
        let runtime = Arc::clone(&self.runtime);
        let run = move || {
            let outcome = self.run(&mut consumer, &mut on_event);
            on_event(Event::Stopped);
            outcome
        };
        let joiner = runtime.spawn(name, Box::new(run))?;
        Ok(Running {
            post,
            credentials,
            logbook,
            joiner: Mutex::new(Some(joiner)),
        })
    }
}

/// The handle to a coordinator's thread.
pub(in crate::miner) struct Running {
    pub(in crate::miner) post: Post<Message>,
    credentials: Option<Arc<SharedCredentials>>,
    logbook: Arc<Mutex<Logbook>>,
    joiner: Mutex<Option<Joiner>>,
}

impl Running {
    pub(in crate::miner) fn history(&self) -> History {
        lock(&self.logbook).history()
    }

    pub(in crate::miner) fn addresses(&self) -> Arc<[Address]> {
        let credentials = self.credentials.as_ref();
        credentials.map(|it| it.addresses()).unwrap_or_default()
    }

    pub(in crate::miner) fn set_addresses(&self, addresses: Vec<Address>) -> Result<()> {
        let no_source = || Error::invalid("a demo pays no address");
        let credentials = self.credentials.as_ref().ok_or_else(no_source)?;
        credentials.set_addresses(addresses)?;
        self.post.send(Message::Redial);
        Ok(())
    }

    /// Replaces the tokens. The next request to each relay uses them, with no new connection.
    pub(in crate::miner) fn set_tokens(&self, tokens: Tokens) {
        if let Some(credentials) = &self.credentials {
            credentials.set_tokens(tokens);
        }
    }

    /// Waits for the thread to end. Only the first call gets its error.
    pub(in crate::miner) fn join(&self) -> Result<()> {
        // The lock is held throughout, so that a second caller waits too.
        let mut joiner = lock(&self.joiner);
        joiner.take().map_or(Ok(()), |join| join())
    }
}
