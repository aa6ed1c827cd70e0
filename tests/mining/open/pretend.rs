//! A member's rig, written from `docs/relay-protocol.md`. It mines one header, and shares no client
//! code with the program.

use crate::script::{generation_address, guesser_for, until};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use socket2::{Domain, Socket, Type};
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use tip5_gpu::neptune::Template;
use tip5_gpu::{Digest, Element};

pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// The socket that a URL on loopback names.
pub fn socket_of(url: &str) -> SocketAddr {
    url.split_once("//").unwrap().1.parse().unwrap()
}

/// A connection from another of loopback's addresses, which only Linux has.
pub fn connect_from(source: IpAddr, url: &str) -> io::Result<TcpStream> {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.bind(&SocketAddr::new(source, 0).into())?;
    socket.connect(&socket_of(url).into())?;
    socket.set_tcp_nodelay(true)?;
    Ok(socket.into())
}

/// One HTTP connection.
pub struct Wire {
    stream: BufReader<Box<dyn Stream>>,
    /// Further lines of each request's head.
    pub headers: String,
    pub name: String,
}

impl Wire {
    pub fn over(stream: impl Stream + 'static) -> Self {
        Self {
            stream: BufReader::new(Box::new(stream)),
            headers: String::new(),
            name: "pretend".to_owned(),
        }
    }

    /// As a proxy would connect for a client with this IP address.
    pub fn forwarded_for(client: &str, url: &str) -> Self {
        let stream = TcpStream::connect(socket_of(url)).unwrap();
        stream.set_nodelay(true).unwrap();
        let mut wire = Self::over(stream);
        wire.headers = format!("x-forwarded-for: {client}\r\n");
        wire
    }

    /// The body of the reply.
    pub fn post(&mut self, body: &str) -> io::Result<String> {
        let request = format!(
            "POST / HTTP/1.1\r\nhost: relay.example.org\r\ncontent-type: application/json\r\n\
             content-length: {}\r\n{}\r\n{body}",
            body.len(),
            self.headers
        );
        self.stream.get_mut().write_all(request.as_bytes())?;
        let mut length = None;
        for line in (&mut self.stream).lines() {
            let line = line?.to_lowercase();
            if line.is_empty() {
                break;
            }
            length = length.or(line
                .strip_prefix("content-length: ")
                .map(|it| it.parse().unwrap()));
        }
        let mut reply = vec![0; length.ok_or(io::ErrorKind::UnexpectedEof)?];
        self.stream.read_exact(&mut reply)?;
        Ok(String::from_utf8(reply).unwrap())
    }

    pub fn request(&self, method: &str, params: Value) -> String {
        json!({"jsonrpc": "2.0", "id": self.name, "method": method, "params": params}).to_string()
    }

    /// The whole reply.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let reply = self.post(&self.request(method, params)).unwrap();
        reply.parse().unwrap()
    }

    #[track_caller]
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        let mut reply = self.call(method, params);
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].take()
    }
}

pub struct Member {
    pub wire: Wire,
    pub address: String,
    pub guesser: Value,
    pub key: Value,
    /// The last result of `relay_getWork`, and the puzzle in it.
    pub work: Value,
    pub template: Option<Template>,
    pub proofs: Vec<Digest>,
    pub difficulty: u64,
}

impl Member {
    /// The rig of the made-up address with this number.
    pub fn new(mut wire: Wire, number: usize) -> Self {
        let address = generation_address(number);
        wire.name = format!("pretend-{number}");
        Self {
            wire,
            guesser: guesser_for(&address, 0),
            address,
            key: Value::Null,
            work: Value::Null,
            template: None,
            proofs: Vec::new(),
            difficulty: 16,
        }
    }

    pub fn join(&mut self) {
        self.key = self.wire.result("relay_join", json!([self.address]))["key"].take();
    }

    pub fn poll(&mut self) {
        let tag = self.proofs.last().map(|it| format!("{it:.16}"));
        let news = self.wire.result("relay_getNews", json!([tag]));
        if news["revision"] != self.work["revision"] {
            let request = self.wire.request("relay_getWork", json!([self.guesser]));
            let reply = self.wire.post(&request).unwrap();
            let fields: HashMap<&str, &RawValue> = serde_json::from_str(&reply).unwrap();
            self.template = Template::from_json(fields["result"].get()).ok();
            self.work = fields["result"].get().parse().unwrap();
        }
        if news["revision"] != self.work["revision"] {
            self.proofs.clear();
        } else if let Some(kept) = news["proofs"]["kept"].as_u64() {
            let new: Vec<Digest> = serde_json::from_value(news["proofs"]["new"].clone()).unwrap();
            self.proofs.truncate(kept as usize);
            self.proofs.extend(new);
        }
    }

    pub fn await_work(&mut self) {
        until(|| {
            self.poll();
            self.template.is_some()
        });
    }

    /// The ticket and the puzzle of its header, under the newest further proof if there is one.
    fn variant(&self) -> (Value, Template) {
        let offer = &self.work["template"];
        let timestamp = &offer["header"]["timestamp"];
        let ticket =
            json!({"proposal": offer["proposal"], "timestamp": timestamp, "guesser": self.guesser});
        let template = self.template.clone().unwrap();
        match self.proofs.last() {
            Some(&proof) => (
                json!({"ticket": ticket, "proof": proof}),
                template.with_proof_digest(proof),
            ),
            None => (ticket, template),
        }
    }

    /// A nonce, and a root whose hash is as `is_wanted` asks.
    fn search(template: &Template, is_wanted: impl Fn(Digest) -> bool) -> (Digest, Digest) {
        let nonce = Digest([Element::new(getrandom::u64().unwrap()); 5]);
        let puzzle = template.puzzle(nonce);
        let mut roots = (0..).map(|it| Digest([Element::new(it); 5]));
        (nonce, roots.find(|it| is_wanted(puzzle.hash(*it))).unwrap())
    }

    /// The parameters of `mining_submitBlock`.
    pub fn block(&self, is_true: bool) -> Value {
        let (ticket, template) = self.variant();
        let (nonce, root) =
            Self::search(&template, |hash| (hash <= template.threshold()) == is_true);
        json!([ticket, template.pow(nonce, root)])
    }

    pub fn share(&self, is_true: bool) -> Value {
        let (ticket, template) = self.variant();
        let threshold = Digest::threshold(u128::from(self.difficulty).try_into().unwrap());
        let (nonce, root) = Self::search(&template, |hash| (hash <= threshold) == is_true);
        json!({"block": ticket, "nonce": nonce, "root": root, "difficulty": self.difficulty})
    }

    /// The parameters of `relay_report`, for a rig of eight cards.
    pub fn report_of(&self, shares: Vec<Value>) -> Value {
        let card = json!({
            "name": "NVIDIA GeForce RTX 4090", "state": "mining", "rate": 1_234_567_890.123_456_7,
            "celsius": 64.0, "watts": 312.345,
        });
        let members = Vec::from_iter(self.key.as_str());
        json!([{
            "name": self.wire.name, "instance": 1, "is_mining": true, "rate": 3.0,
            "cards": vec![card; 8], "shares": shares, "members": members,
        }])
    }

    /// Returns the whole reply.
    pub fn report(&mut self, shares: Vec<Value>) -> Value {
        let reply = self.wire.call("relay_report", self.report_of(shares));
        self.difficulty = reply["result"]["difficulty"]
            .as_u64()
            .unwrap_or(self.difficulty);
        reply
    }

    /// Sends a block, until the relay no longer says to try again. Returns the whole reply.
    pub fn submit(&mut self, block: &Value) -> Value {
        let mut reply = Value::Null;
        until(|| {
            reply = self.wire.call("mining_submitBlock", block.clone());
            reply["error"]["code"] != -32001
        });
        reply
    }
}
