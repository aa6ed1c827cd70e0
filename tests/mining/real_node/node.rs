//! Starting, asking and killing a real node.

use crate::script::until;
use serde_json::{Value, json};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};

pub struct Node {
    pub child: Child,
    pub command: Command,
    pub folder: tempfile::TempDir,
    network: &'static str,
    port: u16,
}

pub const COMPOSE: &str = "--compose --tx-proving-capability singleproof";
pub const WALLET_RPC: &str = "--listen-rpc 127.0.0.1:9797 --rpc-modules personal --unsafe-rpc";

impl Node {
    /// Node 0 has the default ports.
    pub fn start(network: &'static str, index: u16, flags: &str) -> Self {
        let interfaces = std::fs::read_to_string("/proc/net/dev").unwrap();
        let alone = interfaces
            .lines()
            .skip(2)
            .all(|it| it.trim().starts_with("lo:"));
        assert!(
            alone,
            "the node sends UPnP discovery: use scripts/test-node"
        );
        let folder = tempfile::tempdir().unwrap();
        let log = std::fs::File::create(folder.path().join("log")).unwrap();
        let [peer, port, quic, tcp] = [9798, 9799, 9800, 9801].map(|port| port + 10 * index);
        let flags = format!(
            "--network {network} --peer-port {peer} --rpc-port {port} \
             --quic-port {quic} --tcp-port {tcp} {flags}"
        );
        let mut command = Command::new(std::env::var_os("NEPTUNE_CORE").expect("NEPTUNE_CORE"));
        command.args(flags.split_whitespace());
        command.arg("--data-dir").arg(folder.path());
        command.env("RUST_MIN_STACK", "67108864");
        command.stdout(log.try_clone().unwrap()).stderr(log);
        Self {
            child: command.spawn().unwrap(),
            command,
            folder,
            network,
            port,
        }
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// A client of the test's own. `Null` while the node does not answer.
    pub fn ask(&self, call: &str, mut arguments: Value) -> Value {
        let mut exchange = || {
            let cookie = self.folder.path().join(self.network).join(".cookie");
            arguments["token"] = json!({"Cookie": std::fs::read(cookie)?});
            let trace =
                json!({"trace_id": ([0u8; 16]), "span_id": 0, "sampling_decision": "Unsampled"});
            let context = json!({"deadline": {"secs": 60, "nanos": 0}, "trace_context": trace});
            let request = json!({"context": context, "id": 1, "message": {call: arguments}});
            let request = json!({"Request": request}).to_string();
            let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
            stream
                .write_all(&[&(request.len() as u32).to_be_bytes(), request.as_bytes()].concat())?;
            let mut length = [0; 4];
            stream.read_exact(&mut length)?;
            let reply = stream.take(u32::from_be_bytes(length).into());
            std::io::Result::Ok(serde_json::from_reader::<_, Value>(reply)?)
        };
        let reply = exchange().unwrap_or_default();
        std::thread::sleep(std::time::Duration::from_millis(200));
        reply["message"]["Ok"][call]["Ok"].clone()
    }

    pub fn hash(&self, selector: &Value) -> Value {
        self.ask("BlockDigest", json!({"block_selector": selector}))
    }

    /// The header of a block that the miner reported, which must be on this node's chain.
    #[track_caller]
    pub fn header(&self, block: &Value) -> Value {
        until(|| !self.hash(&block["height"]).is_null());
        assert_eq!(self.hash(&block["height"]), block["hash"]);
        self.ask("Header", json!({"block_selector": block["height"]}))
    }

    /// The sum of some of the wallet's coins.
    pub fn coins(&self, counts: impl Fn(&Value) -> bool) -> f64 {
        let coins = self.ask("ListOwnCoins", json!({}));
        let counted = coins
            .as_array()
            .into_iter()
            .flatten()
            .filter(|it| counts(it));
        let units: f64 = counted.map(|it| it["amount"].as_f64().unwrap()).sum();
        units / crate::script::COIN as f64
    }

    /// Whether the wallet has a coin for a header's `guesser_receiver_data`.
    pub fn has_coins_for(&self, guesser: &Value) -> bool {
        let coins = self.ask("ListOwnCoins", json!({}));
        let mut coins = coins.as_array().into_iter().flatten();
        coins.any(|coin| coin["lock_script_hash"] == guesser["lock_script_hash"])
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap();
            let lines: Vec<_> = log.lines().collect();
            eprintln!("{}", lines[lines.len().saturating_sub(30)..].join("\n"));
        }
    }
}
