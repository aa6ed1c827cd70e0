//! The node's tarpc port: frames of JSON over TCP, authorised by a cookie.

use super::{Address, Answer, BlockForm, Client, Failure, Network, Node, Offer, StampedBlock};
use super::{Height, MAX_REPLY, SUBMIT_TIMEOUT, SetupProblem, Timers};
use super::{Pow, Proposal, Stamper, Template, Tip, Waiting, json};
use crate::Digest;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) struct Tarpc {
    wire: Wire,
    timers: Timers,
    network: Network,
    /// The `token` argument, as JSON. It can spend the wallet, so no message may hold it.
    token: String,
    address: Option<Value>,
    /// The tip and its header.
    tip: Option<(Tip, Box<RawValue>)>,
    /// The last proposal, under the name that the cheap call gave it.
    proposal: Option<(Digest, Arc<Proposal>)>,
    health: Option<(Instant, Option<Waiting>)>,
}

impl Tarpc {
    pub(super) fn connect(node: &Node, address: Option<&Address>, timers: Timers) -> Answer<Self> {
        let address = address.map(Address::for_tarpc).transpose();
        let address = address.map_err(Failure::lasting)?;
        let mut wire = Wire::connect(&node.place, timers.reply).map_err(|error| {
            Failure::passing(format!("cannot connect: {error}; is neptune-core running?"))
        })?;
        let network = wire.call("Network", "", timers.reply)?;
        let cookie = match &node.cookie {
            Some(file) => read_cookie(file)?,
            None => read_cookie(&wire.cookie_hint(timers.reply)?)?,
        };
        Ok(Self {
            wire,
            timers,
            network,
            token: format!("\"token\":{}", json!({"Cookie": cookie})),
            address,
            tip: None,
            proposal: None,
            health: None,
        })
    }

    /// A call with the token and at most one more argument.
    fn ask<T: DeserializeOwned>(&mut self, call: &str, with: Option<(&str, Value)>) -> Answer<T> {
        let more = with.map(|(name, value)| format!(",\"{name}\":{value}"));
        let arguments = self.token.clone() + &more.unwrap_or_default();
        self.wire.call(call, &arguments, self.timers.reply)
    }

    fn tip(&mut self) -> Answer<Tip> {
        let hash: Digest = self.ask("BlockDigest", Some(("block_selector", json!("tip"))))?;
        if let Some((tip, _)) = self.tip.as_ref().filter(|(tip, _)| tip.hash == hash) {
            return Ok(*tip);
        }
        let header: Box<RawValue> = self.ask("Header", Some(("block_selector", json!(hash))))?;
        let Height { height } =
            json::parse(header.get()).map_err(|error| Failure::garbage("Header", error))?;
        Ok(self.tip.insert((Tip { hash, height }, header)).0)
    }

    /// Why blocks found for this node would be wasted, if they would.
    fn unfit(&mut self) -> Answer<Option<Waiting>> {
        #[derive(Deserialize)]
        struct Overview {
            peer_count: u64,
            sync_status: Value,
        }
        match self.health {
            _ if self.network != Network::Main => return Ok(None),
            Some((asked, verdict)) if asked.elapsed() < self.timers.health => return Ok(verdict),
            _ => {}
        }
        let overview: Overview = self.ask("DashboardOverviewData", None)?;
        // A node that never had to sync says "Unknown" for ever.
        let syncing = overview.sync_status.get("Syncing").is_some();
        let verdict = (overview.peer_count == 0).then_some(Waiting::NoPeers);
        let verdict = verdict.or(syncing.then_some(Waiting::Syncing));
        Ok(self.health.insert((Instant::now(), verdict)).1)
    }

    /// The puzzle, if there is one and it extends `tip`.
    fn fetch(&mut self, tip: Tip) -> Answer<Option<Proposal>> {
        #[derive(Deserialize)]
        struct Id {
            id: Digest,
        }
        let fetched = if let Some(address) = self.address.clone() {
            let address = Some(("guesser_fee_address", address));
            let reply: Option<_> = self.ask("FullPowPuzzleExternalKey", address)?;
            reply.map(|(block, fields)| (Template(fields), BlockForm::Tarpc(block)))
        } else {
            let call = "PowPuzzleInternalKey";
            let read = |puzzle: Box<RawValue>| {
                let Id { id } = json::parse(puzzle.get())?;
                Ok::<_, crate::Error>((Template(json::parse(puzzle.get())?), BlockForm::Id(id)))
            };
            let reply = self.ask::<Option<_>>(call, None)?.map(read).transpose();
            reply.map_err(|error| Failure::garbage(call, error))?
        };
        let fetched = fetched.filter(|(template, _)| template.parent() == tip.hash);
        Ok(fetched.map(|(template, form)| Proposal {
            stamper: match (&form, &self.tip) {
                (BlockForm::Tarpc(block), Some((_, parent))) => {
                    Stamper::new(block, parent, &template, self.network).map(Some)
                }
                _ => Ok(None),
            },
            network: self.network,
            height: tip.height.saturating_add(1),
            template,
            form,
        }))
    }
}

impl Client for Tarpc {
    fn network(&self) -> Network {
        self.network
    }

    fn pace(&self) -> Duration {
        Duration::from_millis(50)
    }

    fn poll(&mut self) -> Answer<(Tip, Offer)> {
        #[derive(Deserialize)]
        struct Best {
            digest: Digest,
            prev_block_digest: Digest,
        }
        let unfit = self.unfit()?;
        let best: Option<Best> = self.ask("BestProposal", None)?;
        let tip = self.tip()?;
        if let Some(reason) = unfit {
            return Ok((tip, Err(reason)));
        }
        match best.filter(|best| best.prev_block_digest == tip.hash) {
            Some(best) if (self.proposal.as_ref()).is_some_and(|old| old.0 == best.digest) => {}
            Some(best) => self.proposal = self.fetch(tip)?.map(|new| (best.digest, Arc::new(new))),
            None => self.proposal = None,
        }
        let proposal = self.proposal.as_ref().map(|(_, it)| Arc::clone(it));
        Ok((tip, proposal.ok_or(Waiting::NoPuzzle)))
    }

    fn block_at(&mut self, height: u64) -> Answer<Option<Digest>> {
        self.ask("BlockDigest", Some(("block_selector", json!(height))))
    }

    fn submit(&mut self, stamped_block: &StampedBlock, pow: &Pow) -> Answer<bool> {
        let (call, name, form) = match &stamped_block.proposal.form {
            BlockForm::Id(id) => (
                "ProvidePowSolution",
                "proposal_id",
                format!("\"{id}\"").into(),
            ),
            BlockForm::Tarpc(block) => (
                "ProvideNewTip",
                "block_proposal",
                stamped_block.splice(block),
            ),
            BlockForm::JsonRpc(_) => return Ok(false),
        };
        let pow = json!({
            "root": pow.root, "path_a": pow.path_a, "path_b": pow.path_b, "nonce": pow.nonce,
        });
        let arguments = format!("{},\"pow\":{pow},\"{name}\":{form}", self.token);
        self.wire.call(call, &arguments, SUBMIT_TIMEOUT)
    }
}

fn read_cookie(file: &Path) -> Answer<[u8; 32]> {
    let refuse = |cause: &dyn std::fmt::Display| {
        let file = file.display();
        Failure::passing(format!("cannot read the cookie {file}: {cause}"))
    };
    let mut bytes = Vec::new();
    let read = std::fs::File::open(file).and_then(|file| file.take(33).read_to_end(&mut bytes));
    read.map_err(|error| refuse(&error))?;
    (bytes.try_into()).map_err(|_| refuse(&"it is not 32 bytes long, as the node's .cookie is"))
}

/// The connection. Reads and writes share one deadline, so a trickle cannot outlast it.
struct Wire {
    stream: TcpStream,
    id: u64,
    deadline: Instant,
}

type Fallible<T> = Result<T, Box<RawValue>>;

#[derive(Deserialize)]
struct TarpcReply<T> {
    request_id: u64,
    message: Fallible<HashMap<String, Fallible<T>>>,
}

impl Wire {
    fn connect(place: &str, timeout: Duration) -> io::Result<Self> {
        let mut stream = Err(ErrorKind::AddrNotAvailable.into());
        for address in place.to_socket_addrs()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let stream = stream?;
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            id: 0,
            deadline: Instant::now(),
        })
    }

    /// Where the node says that its cookie is. Another machine is never asked: it could name
    /// the cookie of a node on this one, and be sent it.
    fn cookie_hint(&mut self, timeout: Duration) -> Answer<PathBuf> {
        #[derive(Deserialize)]
        struct Hint {
            data_directory: Directory,
        }
        #[derive(Deserialize)]
        struct Directory {
            data_dir: PathBuf,
        }
        if !(self.stream.peer_addr()).is_ok_and(|peer| peer.ip().is_loopback()) {
            let cause = "it is on another machine, so it is not asked where its cookie is";
            return Err(Failure::setup(SetupProblem::RemoteTarpc, cause));
        }
        let hint: Hint = self.call("CookieHint", "", timeout)?;
        Ok(hint.data_directory.data_dir.join(".cookie"))
    }

    /// `arguments` are the members of a JSON object.
    fn call<T: DeserializeOwned>(
        &mut self,
        call: &str,
        arguments: &str,
        timeout: Duration,
    ) -> Answer<T> {
        (self.id, self.deadline) = (self.id + 1, Instant::now() + timeout);
        let context = json!({
            "deadline": {"secs": timeout.as_secs(), "nanos": 0},
            "trace_context":
                {"trace_id": ([0u8; 16]), "span_id": 0, "sampling_decision": "Unsampled"},
        });
        let head = format!("\"context\":{context},\"id\":{}", self.id);
        let request = format!(r#"{{"Request":{{{head},"message":{{"{call}":{{{arguments}}}}}}}}}"#);
        let reply = self.exchange(request).map_err(|error| match error.kind() {
            ErrorKind::TimedOut | ErrorKind::WouldBlock => Failure::silent(call, timeout),
            ErrorKind::FileTooLarge => Failure::too_long(call),
            ErrorKind::InvalidData => Failure::garbage(call, error),
            _ => Failure::passing(format!(
                "it closed the connection at {call}: it stopped, has five clients already, or \
                 this is not its tarpc port"
            )),
        })?;
        let reply: TarpcReply<T> = json::parse(&reply).map_err(|e| Failure::garbage(call, e))?;
        if reply.request_id != self.id {
            return Err(Failure::garbage(call, "it answers another request"));
        }
        match reply.message.map(|mut results| results.remove(call)) {
            Ok(Some(Ok(result))) => Ok(result),
            Ok(None) => Err(Failure::garbage(call, "it answers another call")),
            Err(error) | Ok(Some(Err(error))) => Err(explain(call, error.get())),
        }
    }

    fn exchange(&mut self, request: String) -> io::Result<String> {
        let length = u32::try_from(request.len()).map_err(io::Error::other)?;
        self.write_all(&[&length.to_be_bytes(), request.as_bytes()].concat())?;
        let mut length = [0; 4];
        self.read_exact(&mut length)?;
        let length = u64::from(u32::from_be_bytes(length));
        if length > MAX_REPLY {
            return Err(ErrorKind::FileTooLarge.into());
        }
        let mut reply = vec![0; length as usize];
        self.read_exact(&mut reply)?;
        String::from_utf8(reply).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
    }

    fn time_left(&self) -> io::Result<Option<Duration>> {
        match self.deadline.saturating_duration_since(Instant::now()) {
            Duration::ZERO => Err(ErrorKind::TimedOut.into()),
            left => Ok(Some(left)),
        }
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(self.time_left()?)?;
        self.stream.read(buffer)
    }
}

impl Write for Wire {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(self.time_left()?)?;
        self.stream.write(buffer)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

fn explain(call: &str, error: &str) -> Failure {
    if error.contains("InvalidCookie") {
        Failure::passing("it refuses the cookie, which is another node's or from before a restart")
    } else if error.contains("CookieHintDisabled") {
        Failure::setup(SetupProblem::Cookie, "it will not say where its cookie is")
    } else {
        Failure::passing(format!("it answers {call} with the error {error}"))
    }
}
