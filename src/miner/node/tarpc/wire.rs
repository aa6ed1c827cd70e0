//! A connection to a tarpc port. Each message is JSON over TCP, after its length as a big-endian
//! `u32`.

use super::calls::{Call, CookieHint};
use crate::miner::SetupProblem;
use crate::miner::failure::{Answer, Failure};
use crate::miner::node::{MAX_REPLY, SUBMIT_TIMEOUT};
use crate::neptune::json;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The connection. All the reads and writes of a call share one deadline, so a reply that trickles
/// in cannot outlast it.
pub(super) struct Wire {
    stream: TcpStream,
    /// For the reply to any call but a submission.
    timeout: Duration,
    /// The id of the last request.
    id: u64,
    deadline: Instant,
}

#[derive(Serialize)]
enum TarpcRequest<'a> {
    Request {
        context: CallContext,
        id: u64,
        message: &'a Call<'a>,
    },
}

#[derive(Serialize)]
struct CallContext {
    deadline: Duration,
    trace_context: TraceContext,
}

/// The node requires this in each request, although nothing is traced.
#[derive(Serialize)]
struct TraceContext {
    trace_id: [u8; 16],
    span_id: u64,
    sampling_decision: &'static str,
}

const UNTRACED: TraceContext = TraceContext {
    trace_id: [0; 16],
    span_id: 0,
    sampling_decision: "Unsampled",
};

/// A result whose error is kept as the node wrote it.
type Fallible<T> = Result<T, Box<RawValue>>;

#[derive(Deserialize)]
struct TarpcReply<T> {
    request_id: u64,
    message: Fallible<HashMap<String, Fallible<T>>>,
}

impl Wire {
    pub(super) fn connect(place: &str, timeout: Duration) -> io::Result<Self> {
        let mut stream = Err(ErrorKind::AddrNotAvailable.into());
        for address in place.to_socket_addrs()? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let stream = stream?;
        stream.set_nodelay(true)?;
        Ok(Self {
            stream,
            timeout,
            id: 0,
            deadline: Instant::now(),
        })
    }

    /// Asks the node where its cookie file is. A node on another machine is never asked: it could
    /// name the cookie of a node on this machine, and we would then send it that secret.
    pub(super) fn cookie_hint(&mut self) -> Answer<PathBuf> {
        let peer = self.stream.peer_addr();
        if !peer.is_ok_and(|peer| peer.ip().is_loopback()) {
            let cause = "it is on another machine, so it is not asked where its cookie is";
            return Err(Failure::setup(SetupProblem::RemoteTarpc, cause));
        }
        let hint: CookieHint = self.call(&Call::CookieHint {})?;
        Ok(hint.data_directory.data_dir.join(".cookie"))
    }

    pub(super) fn call<T: DeserializeOwned>(&mut self, call: &Call) -> Answer<T> {
        self.try_call(call)?
    }

    /// Makes a call. The outer failure means that no usable reply came. The inner failure is the
    /// node's own error reply, after which the connection is still good.
    pub(super) fn try_call<T: DeserializeOwned>(&mut self, message: &Call) -> Answer<Answer<T>> {
        let timeout = match message {
            Call::ProvideNewTip { .. } | Call::ProvidePowSolution { .. } => SUBMIT_TIMEOUT,
            _ => self.timeout,
        };
        self.id += 1;
        self.deadline = Instant::now() + timeout;
        let request = TarpcRequest::Request {
            context: CallContext {
                deadline: timeout,
                trace_context: UNTRACED,
            },
            id: self.id,
            message,
        };
        let request = serde_json::to_string(&request).expect("a call is plain data");
        let call = message.name();
        let reply = self.exchange(request).map_err(|error| match error.kind() {
            ErrorKind::TimedOut | ErrorKind::WouldBlock => Failure::silent(call, timeout),
            ErrorKind::Unsupported => Failure::setup(SetupProblem::HttpPort, "it speaks HTTP"),
            ErrorKind::FileTooLarge => Failure::too_long(call),
            ErrorKind::InvalidData => Failure::garbage(call, error),
            _ => Failure::passing(format!(
                "it closed the connection at {call}: it stopped, has five clients already, or \
                 this is not its RPC port"
            )),
        })?;
        let reply: TarpcReply<T> = json::parse(&reply).map_err(|e| Failure::garbage(call, e))?;
        if reply.request_id != self.id {
            return Err(Failure::garbage(call, "it answers another request"));
        }
        match reply.message.map(|mut results| results.remove(call)) {
            Ok(Some(Ok(result))) => Ok(Ok(result)),
            Ok(None) => Err(Failure::garbage(call, "it answers another call")),
            Err(error) | Ok(Some(Err(error))) => Ok(Err(explain(call, error.get()))),
        }
    }

    /// Sends one message and reads the reply. `Unsupported` means that the port speaks HTTP, and
    /// `FileTooLarge` that the reply is over [`MAX_REPLY`].
    fn exchange(&mut self, request: String) -> io::Result<String> {
        let length = u32::try_from(request.len()).map_err(io::Error::other)?;
        self.write_all(&[&length.to_be_bytes(), request.as_bytes()].concat())?;
        let mut length = [0; 4];
        self.read_exact(&mut length)?;
        if length == *b"HTTP" {
            return Err(ErrorKind::Unsupported.into());
        }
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
