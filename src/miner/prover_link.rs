//! Fetches further proofs of the block that is being mined from the prover's service,
//! `tip5-prover serve`. That has a thread of its own, so that a service that is slow or hangs holds
//! up nothing else. `block/proof.rs` explains further proofs.

use super::block::{FurtherProof, Proposal, ProvedBlock, proof_digest_of};
use super::lock;
use super::policy::ProofNews;
use super::runtime::{Mailbox, Post, Runtime};
use super::timers::Timers;
use crate::Result;
use crate::neptune::json::printable;
use crate::service::{Connection, ProofsReply, ProofsRequest, ServiceRequest};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Makes one request of the service. The duration limits each wait: to connect, to write and to
/// read. An error says why there is no answer.
pub(super) type AskProver = fn(ProofsRequest, Duration) -> Result<ProofsReply, String>;

/// Asks the service on this machine.
pub(super) fn ask_service(
    request: ProofsRequest,
    patience: Duration,
) -> Result<ProofsReply, String> {
    let unusable = |cause| format!("the prover's service cannot be used: {cause}");
    let connection = Connection::to_service(patience).map_err(unusable)?;
    let mut connection = connection.ok_or("no prover's service is running")?;
    let sent = connection.send(&ServiceRequest::Proofs(request));
    sent.and_then(|()| connection.receive()).map_err(unusable)
}

/// How fast we mine. The service is told this, so that it can judge how many proofs are worth
/// making.
#[derive(Clone, Copy, Default)]
pub(super) struct MiningPace {
    /// The guesses a second of all our cards or rigs.
    pub(super) rate: f64,
    /// How many proofs they search at that rate, the composer's own included.
    pub(super) proofs_in_use: usize,
}

enum ProverLinkMessage {
    Fetch(Option<Arc<Proposal>>),
    Close,
}

/// The handle to the thread, which ends when this is dropped.
pub(super) struct ProverLink {
    post: Post<ProverLinkMessage>,
    pace: Arc<Mutex<MiningPace>>,
}

impl ProverLink {
    pub(super) fn start(
        runtime: &Arc<dyn Runtime>,
        ask: AskProver,
        timers: Timers,
        report: impl Fn(ProvedBlock, ProofNews) + Send + 'static,
    ) -> Result<Self> {
        let fetcher = ProofFetcher {
            runtime: Arc::clone(runtime),
            timers,
            ask,
            report: Box::new(report),
            mailbox: Mailbox::new(runtime),
            miner: runtime.random(),
            pace: Arc::default(),
        };
        let link = Self {
            post: fetcher.mailbox.post(),
            pace: Arc::clone(&fetcher.pace),
        };
        let run = move || {
            fetcher.run();
            Ok(())
        };
        let _detached = runtime.spawn("tip5 proofs", Box::new(run))?;
        Ok(link)
    }

    /// Starts to fetch this proposal's proofs, from the first on, and stops fetching any other
    /// proposal's. `None` only stops.
    pub(super) fn fetch(&self, proposal: Option<Arc<Proposal>>) {
        self.post.send(ProverLinkMessage::Fetch(proposal));
    }

    pub(super) fn set_pace(&self, pace: MiningPace) {
        *lock(&self.pace) = pace;
    }
}

impl Drop for ProverLink {
    fn drop(&mut self) {
        self.post.send(ProverLinkMessage::Close);
    }
}

/// The proposal whose proofs are being fetched.
struct WantedProofs {
    proposal: Arc<Proposal>,
    /// The service's number for the last proof that came.
    last_number: Option<u64>,
    /// Whether we have hashed the proposal's own proof, and got the digest that the node gave. That
    /// shows that we hash proofs by the node's rules.
    is_checked: bool,
}

/// The state of the thread.
struct ProofFetcher {
    runtime: Arc<dyn Runtime>,
    timers: Timers,
    ask: AskProver,
    report: Box<dyn Fn(ProvedBlock, ProofNews) + Send>,
    mailbox: Mailbox<ProverLinkMessage>,
    /// A random number by which the service tells this miner from others.
    miner: u32,
    pace: Arc<Mutex<MiningPace>>,
}

impl ProofFetcher {
    fn run(self) {
        let mut wanted = None;
        let mut due = Duration::MAX;
        loop {
            while let Some(message) = self.mailbox.next_before(due) {
                let ProverLinkMessage::Fetch(proposal) = message else {
                    return;
                };
                wanted = proposal.map(|proposal| WantedProofs {
                    proposal,
                    last_number: None,
                    is_checked: false,
                });
                due = Duration::ZERO;
            }
            due = match &mut wanted {
                Some(wanted) => {
                    let (news, rest) = self.next(wanted);
                    (self.report)(wanted.proposal.proved_block(), news);
                    self.runtime.now().saturating_add(rest)
                }
                None => Duration::MAX,
            };
        }
    }

    /// Asks for one more proof. Also returns how long to rest before asking again.
    fn next(&self, wanted: &mut WantedProofs) -> (ProofNews, Duration) {
        let pace = *lock(&self.pace);
        let request = ProofsRequest {
            body: wanted.proposal.template.body_digest(),
            after: wanted.last_number,
            miner: self.miner,
            rate: pace.rate,
            proofs_in_use: pace.proofs_in_use,
        };
        let lack = |cause: String| ProofNews::Lack(printable(&cause));
        match (self.ask)(request, self.timers.reply) {
            Err(cause) => (ProofNews::NoService(printable(&cause)), self.timers.retry),
            Ok(ProofsReply::UnknownBlock) => (ProofNews::UnknownBlock, self.timers.proofs),
            Ok(ProofsReply::None(cause)) => (lack(cause), self.timers.proofs),
            Ok(ProofsReply::Proof { number, words }) => match wanted.accept(number, words) {
                Ok(proof) => (ProofNews::Proof(proof), Duration::ZERO),
                // Asking again would meet the same fault, so this proposal is asked about no more.
                Err(cause) => (lack(cause), Duration::MAX),
            },
        }
    }
}

impl WantedProofs {
    /// Turns the service's words into a proof. Before a proposal's first proof is used, this checks
    /// that we hash proofs as the node does.
    fn accept(&mut self, number: u64, words: Vec<u64>) -> Result<FurtherProof, String> {
        if !self.is_checked {
            let body = self.proposal.body.as_deref();
            let ours = proof_digest_of(body.ok_or("the block is not in memory")?)?;
            if ours != self.proposal.template.proof_digest() {
                return Err("the node hashes a block's proof by other rules than ours".to_owned());
            }
            self.is_checked = true;
        }
        self.last_number = Some(number);
        FurtherProof::from_values(words)
            .map_err(|error| format!("the prover's service sent what is no proof: {error}"))
    }
}
