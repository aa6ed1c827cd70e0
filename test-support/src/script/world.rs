//! The scripted node's chain, and its answer to each call.

use super::Recorded;
use super::hashing::{blank_pow, elements, guesser_of, hash, header_tree, limbs, node_form};
use super::hashing::{number, proof_digest, threshold};
use super::wallet::wallet;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::time::SystemTime;
use twenty_first::prelude::{Digest, Tip5};

/// The least that the difficulty rule gives.
pub const EASY: u64 = 6000;
pub const IMPOSSIBLE: u64 = 1 << 60;
pub const COIN: u128 = 4 * 10u128.pow(30);
const COUNTER: u128 = 14_237_184 * 10u128.pow(30) + 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mood {
    Normal,
    /// Closes every connection.
    Down,
    Hung,
    Garbage,
    /// Announces a reply of 64 MiB and a byte.
    Huge,
}

/// What the node does with a valid block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intake {
    Accept,
    Refuse,
    /// Closes the connection.
    Drop,
    /// Makes it the tip, and closes the connection.
    AcceptSilently,
    /// Answers `true`, as a node does that is killed a moment later.
    Forget,
}

/// How the node writes a puzzle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wording {
    Usual,
    FieldMissing,
    FieldAdded,
    /// The reply is announced as 64 MiB and a byte.
    TooLong,
}

#[derive(Clone)]
pub struct Block {
    pub hash: String,
    pub header: Value,
    /// The proposal that it came from. A rival's block has none.
    pub serial: Option<u64>,
    pub proof: Vec<u64>,
}

pub struct World {
    pub network: &'static str,
    pub mood: Mood,
    pub intake: Intake,
    /// Given to each new tip. A child's follows from it.
    pub difficulty: u64,
    pub reward: u128,
    /// Whether a new tip gets a proposal at once.
    pub composing: bool,
    /// The size of a filler that stands for the bulk of a block.
    pub padding: usize,
    /// Whether it finds a block invalid that has another proof than its own.
    pub refuses_further_proofs: bool,
    /// Whether its puzzles have another digest of their proof than the miner computes.
    pub hashes_proofs_otherwise: bool,
    /// What every proposal has in place of a made-up body and proof.
    pub recorded: Option<Recorded>,
    pub peers: u32,
    /// Whether the wallet's newest address is the one that the node pays.
    pub pays_newest: bool,
    /// What its wallet gets for composing each block, if it composes them itself.
    pub composer_reward: Option<u128>,
    /// With another than 0, a generation address has a lock script that the miner does not know.
    pub lock_version: u64,
    /// While this is set, a call for a whole block waits. Other connections are still answered.
    pub stalls_fetches: bool,
    pub wording: Wording,
    /// What each new tip adds to the work of the chain.
    pub work: u64,
    /// How far its clock is behind ours, in milliseconds.
    pub clock_lag: u64,
    pub chain: Vec<Block>,
    /// The proposal's number and timestamp.
    pub proposal: Option<(u64, u64)>,
    pub calls: HashMap<String, usize>,
    pub connections: usize,
    /// How many whole blocks have come in. Each is counted before it is read.
    pub arrived_blocks: usize,
    /// The text of each address that it was asked to validate, which the real node logs.
    pub validated: Vec<String>,
    /// The hash of each valid block that was sent, each time that it was.
    pub received: Vec<String>,
    serial: u64,
    cookie: Vec<u8>,
    exported: HashMap<String, (Value, u64)>,
    folder: tempfile::TempDir,
}

pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

impl World {
    /// On `regtest`, with a proposal for block 2.
    pub(super) fn new(difficulty: u64) -> Self {
        let mut world = World {
            network: "RegTest",
            mood: Mood::Normal,
            intake: Intake::Accept,
            difficulty,
            reward: 64 * COIN,
            composing: true,
            padding: 0,
            refuses_further_proofs: false,
            hashes_proofs_otherwise: false,
            recorded: None,
            peers: 1,
            pays_newest: false,
            composer_reward: None,
            lock_version: 0,
            stalls_fetches: false,
            wording: Wording::Usual,
            work: 1,
            clock_lag: 0,
            chain: Vec::new(),
            proposal: None,
            calls: HashMap::new(),
            connections: 0,
            arrived_blocks: 0,
            validated: Vec::new(),
            received: Vec::new(),
            serial: 0,
            cookie: Vec::new(),
            exported: HashMap::new(),
            folder: tempfile::tempdir().unwrap(),
        };
        world.restart();
        world.rival();
        world.rival();
        world
    }

    pub fn tip(&self) -> &Block {
        self.chain.last().unwrap()
    }

    pub fn count(&self, call: &str) -> usize {
        self.calls.get(call).copied().unwrap_or(0)
    }

    pub fn cookie_file(&self) -> std::path::PathBuf {
        self.folder.path().join(".cookie")
    }

    fn work_so_far(&self) -> u64 {
        (self.chain.last()).map_or(0, |it| number(&it.header["cumulative_proof_of_work"]))
    }

    /// A better proposal for the same tip.
    pub fn compose(&mut self) {
        self.serial += 1;
        self.proposal = Some((self.serial, now() - self.clock_lag - 5000));
    }

    /// Gives the present proposal another difficulty. Its body, and so its proofs, stay the same.
    pub fn set_present_difficulty(&mut self, difficulty: u64) {
        let work = self.work_so_far() + 1;
        let tip = self.chain.last_mut().unwrap();
        tip.hash = hash([difficulty, work, 98]).to_hex();
        tip.header["difficulty"] = limbs(difficulty * 4 / 3, 5);
        tip.header["cumulative_proof_of_work"] = limbs(work, 6);
    }

    /// Another miner's block becomes the tip. Returns its hash.
    pub fn rival(&mut self) -> String {
        self.serial += 1;
        let hash = hash([self.serial, 99]).to_hex();
        self.extend(
            hash.clone(),
            self.header(now(), &Value::Null),
            None,
            Vec::new(),
        );
        hash
    }

    /// Forgets what a node keeps only in memory, and makes a new cookie.
    pub fn restart(&mut self) {
        self.serial += 1;
        self.cookie = self.serial.to_le_bytes().repeat(4);
        std::fs::write(self.cookie_file(), &self.cookie).unwrap();
        self.exported.clear();
        (self.proposal, self.mood) = (None, Mood::Normal);
    }

    fn extend(&mut self, hash: String, mut header: Value, serial: Option<u64>, proof: Vec<u64>) {
        // The next stamps are far enough from this one for the rule to give three quarters.
        header["timestamp"] = json!(header["timestamp"].as_u64().unwrap() - 3_600_000);
        header["difficulty"] = limbs(self.difficulty * 4 / 3, 5);
        header["cumulative_proof_of_work"] = limbs(self.work_so_far() + self.work, 6);
        self.chain.push(Block {
            hash,
            header,
            serial,
            proof,
        });
        self.exported.clear();
        self.proposal = None;
        if self.composing {
            self.compose();
        }
    }

    fn header(&self, timestamp: u64, address: &Value) -> Value {
        let zero = json!(Digest::default().to_hex());
        let parent = self.chain.last();
        let difficulty = parent.map_or(0, |it| number(&it.header["difficulty"]) * 3 / 4);
        json!({
            "version": 0,
            "height": self.chain.len(),
            "prev_block_digest": parent.map_or(zero.clone(), |it| json!(it.hash)),
            "timestamp": timestamp,
            "pow": blank_pow(),
            "cumulative_proof_of_work": limbs(self.work_so_far() + difficulty, 6),
            "difficulty": limbs(difficulty, 5),
            "guesser_receiver_data": guesser_of(address, self.lock_version),
        })
    }

    fn own_proof(&self, serial: u64) -> Vec<u64> {
        (self.recorded.as_ref()).map_or(vec![serial], |it| it.proof.clone())
    }

    /// The digests that a header's is paired with on the way to the block's hash. The last is the
    /// proof's.
    fn siblings(&self, serial: u64, proof: &[u64]) -> [Digest; 3] {
        let made_up = [hash([serial]); 2];
        let [body, appendix] = self.recorded.as_ref().map_or(made_up, |it| it.header_path);
        match self.hashes_proofs_otherwise {
            true => [body, appendix, hash(proof.iter().copied())],
            false => [body, appendix, proof_digest(proof)],
        }
    }

    fn puzzle(&self, header: &Value, serial: u64) -> String {
        let path = header_tree(header, &blank_pow()).authentication_structure(&[4]);
        let path: Vec<_> = path.unwrap().iter().map(|it| it.to_hex()).collect();
        let id = hash([serial]).to_hex();
        let siblings = self.siblings(serial, &self.own_proof(serial));
        let [body, appendix, proof] = siblings.map(|it| it.to_hex());
        let paths = json!({"pow": path, "header": [body, appendix], "kernel": [proof]});
        let version = match self.wording {
            Wording::FieldMissing => "",
            Wording::FieldAdded => r#""version":0,"novelty":1,"#,
            _ => r#""version":0,"#,
        };
        format!(
            r#"{{"pow_mast_paths":{paths},"threshold":"{}","total_guesser_reward":{},"id":"{id}",
            "prev_block":{},{version}
            "lustration_status":{{"counter":{COUNTER},"max_lustrating_aocl_leaf_index":98}}}}"#,
            threshold(header).to_hex(),
            self.reward,
            header["prev_block_digest"],
        )
    }

    /// `None` closes the connection.
    fn submit(&mut self, header: Value, serial: u64, proof: Vec<u64>, pow: &Value) -> Option<bool> {
        let [body, appendix, proofs_digest] = self.siblings(serial, &proof);
        let root = header_tree(&header, pow).root();
        let kernel = Tip5::hash_pair(Tip5::hash_pair(Tip5::hash_varlen(&root.0), body), appendix);
        let hash = Tip5::hash_pair(Tip5::hash_varlen(&kernel.0), proofs_digest);
        // A made-up further proof begins with its proposal's number.
        let is_of_this_body = proof[0] == serial || self.recorded.is_some();
        let is_proved =
            proof == self.own_proof(serial) || is_of_this_body && !self.refuses_further_proofs;
        let counter = [0, 32, 64, 96].map(|shift| u64::from((COUNTER >> shift) as u32));
        let bound = elements(&pow["path_a"])[134..141] == [&[0, 98, 0], &counter[..]].concat();
        let expected = self.header(0, &Value::Null);
        let rules = [
            "height",
            "prev_block_digest",
            "difficulty",
            "cumulative_proof_of_work",
        ];
        let follows = rules.iter().all(|field| header[field] == expected[field]);
        let timely = header["timestamp"].as_u64()? < now() - self.clock_lag + 60_000;
        if !(bound && is_proved && follows && timely && hash <= threshold(&header)) {
            return Some(false);
        }
        self.received.push(hash.to_hex());
        if matches!(self.intake, Intake::Accept | Intake::AcceptSilently) {
            self.extend(hash.to_hex(), header, Some(serial), proof);
        }
        let answers = !matches!(self.intake, Intake::Drop | Intake::AcceptSilently);
        answers.then_some(self.intake != Intake::Refuse)
    }

    fn block(&self, selector: &Value) -> Option<&Block> {
        match selector.as_u64() {
            Some(height) => self.chain.get(height as usize),
            None if selector == "tip" => self.chain.last(),
            None => self.chain.iter().rfind(|block| *selector == block.hash),
        }
    }

    fn result(&mut self, call: &str, arguments: &Value, raw: &str) -> Option<String> {
        let header = |time| self.header(time, &arguments["guesser_fee_address"]);
        let proposal = self.proposal.map(|(serial, time)| (header(time), serial));
        let block = || self.block(&arguments["block_selector"]);
        let value = match (call, proposal) {
            ("Network", _) => json!(self.network),
            ("CookieHint", _) => json!({"data_directory": {"data_dir": self.folder.path()}}),
            ("LatestAddress", _) if self.pays_newest => json!({"Generation": {}}),
            ("LatestAddress", _) => node_form("the newest"),
            ("ValidateAddress", _) => match arguments["address"].as_str()? {
                text if text.len() > 50 && arguments["network"] == self.network => node_form(text),
                _ => Value::Null,
            },
            ("BlockDigest", _) => json!(block().map(|block| &block.hash)),
            ("Header", _) => json!(block().map(|block| &block.header)),
            ("PeerInfo", _) => json!(vec![json!({}); self.peers as usize]),
            ("ListUtxos", _) => return Some(wallet(self.tip(), self.composer_reward)),
            ("ProvidePowSolution", _) => {
                let id = arguments["proposal_id"].as_str()?;
                match self.exported.get(id).cloned() {
                    Some((header, serial)) => {
                        let proof = self.own_proof(serial);
                        json!(self.submit(header, serial, proof, &arguments["pow"])?)
                    }
                    None => json!(false),
                }
            }
            ("ProvideNewTip", _) => {
                let block = &arguments["block_proposal"];
                let (header, serial) =
                    (block["kernel"]["header"].clone(), block["serial"].as_u64()?);
                let intact = raw.contains(&format!("\"fee\":{COUNTER}")) || self.recorded.is_some();
                let transaction = &block["kernel"]["body"]["transaction_kernel"];
                let intact =
                    intact && transaction["timestamp"].as_u64() <= header["timestamp"].as_u64();
                // The block in `tests/data/state-1` has an empty text in place of its own proof.
                let proof = match block["proof"] == "" {
                    true => self.own_proof(serial),
                    false => elements(&block["proof"]["SingleProof"]["proof"]),
                };
                json!(intact && self.submit(header, serial, proof, &arguments["pow"])?)
            }
            (_, None) => Value::Null,
            ("BestProposal", Some((header, serial))) => {
                let (digest, time) = (hash([serial]).to_hex(), &header["timestamp"]);
                json!({"digest": digest, "prev_block_digest": self.tip().hash, "timestamp": time})
            }
            ("PowPuzzleInternalKey", Some((header, serial))) => {
                (self.exported).insert(hash([serial]).to_hex(), (header.clone(), serial));
                return Some(self.puzzle(&header, serial));
            }
            ("FullPowPuzzleExternalKey", Some((header, serial))) => {
                let transaction = format!(
                    r#"{{"announcements":[],"fee":{COUNTER},"timestamp":{}}}"#,
                    header["timestamp"]
                );
                let made_up = format!(r#"{{"transaction_kernel":{transaction}}}"#);
                let body = self.recorded.as_ref().map_or(&made_up, |it| &it.body);
                let proof = json!({"SingleProof": {"proof": self.own_proof(serial)}});
                return Some(format!(
                    r#"[{{"kernel":{{"header":{header},"body":{body}}},"serial":{serial},
                    "proof":{proof},"filler":"{}"}},{}]"#,
                    "0".repeat(self.padding),
                    self.puzzle(&header, serial),
                ));
            }
            _ => panic!("the miner called {call}"),
        };
        Some(value.to_string())
    }

    /// The bytes that answer a request.
    pub(super) fn answer(&mut self, raw: &str) -> Option<Vec<u8>> {
        let request = serde_json::from_str::<Value>(raw).unwrap()["Request"].take();
        let (call, arguments) = request["message"].as_object()?.iter().next()?;
        *self.calls.entry(call.clone()).or_default() += 1;
        if call == "ValidateAddress" {
            self.validated.push(arguments["address"].to_string());
        }
        let open = ["Network", "CookieHint"].contains(&call.as_str());
        let is_too_long = self.wording == Wording::TooLong && call.contains("Puzzle");
        let outcome = match if is_too_long { Mood::Huge } else { self.mood } {
            Mood::Down => return None,
            Mood::Hung => return Some(Vec::new()),
            Mood::Garbage => return Some(b"\0\0\0\x09\x1b[31m{\"a\"".into()),
            Mood::Huge => return Some(((64u32 << 20) + 1).to_be_bytes().into()),
            Mood::Normal if open || arguments["token"]["Cookie"] == json!(self.cookie) => {
                format!(r#"{{"Ok":{}}}"#, self.result(call, arguments, raw)?)
            }
            Mood::Normal => r#"{"Err":{"Auth":"InvalidCookie"}}"#.to_owned(),
        };
        let id = &request["id"];
        let reply = format!(r#"{{"request_id":{id},"message":{{"Ok":{{"{call}":{outcome}}}}}}}"#);
        Some([&(reply.len() as u32).to_be_bytes(), reply.as_bytes()].concat())
    }
}
