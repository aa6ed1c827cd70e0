//! A scripted `tip5-prover serve`. The scripted node takes its proofs, which are made up.

use super::hashing::hash;
use serde_json::{Value, json};
use std::fs::Permissions;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use tempfile::TempDir;

#[derive(Default)]
pub struct ServiceState {
    /// How many further proofs it has of any block.
    pub proofs: u64,
    /// How many more words each has, to be of a real proof's size.
    pub padding_words: usize,
    /// What it writes in place of any answer.
    pub instead: Option<&'static str>,
    /// Whether it keeps connections open, and says nothing.
    pub is_hung: bool,
    /// Whether it says of every block that it has not proved it.
    pub knows_no_block: bool,
    pub last_request: Value,
    held: Vec<UnixStream>,
}

pub struct Service {
    state: Arc<Mutex<ServiceState>>,
    folder: TempDir,
}

impl Service {
    /// One that has this many further proofs of any block.
    pub fn start(proofs: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(&folder, Permissions::from_mode(0o700)).unwrap();
        let listener = UnixListener::bind(folder.path().join("socket")).unwrap();
        let state = Arc::new(Mutex::new(ServiceState {
            proofs,
            ..ServiceState::default()
        }));
        let weak = Arc::downgrade(&state);
        std::thread::spawn(move || {
            let connections = listener.incoming();
            for (stream, state) in connections.map_while(|it| it.ok().zip(weak.upgrade())) {
                state.lock().unwrap().answer(stream);
            }
        });
        Self { state, folder }
    }

    /// For `TIP5_PROVER_DIR`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn state(&self) -> MutexGuard<'_, ServiceState> {
        self.state.lock().unwrap()
    }
}

impl ServiceState {
    fn answer(&mut self, mut stream: UnixStream) -> Option<()> {
        let line = BufReader::new(&stream).lines().next()?.ok()?;
        self.last_request = line.parse::<Value>().unwrap()["proofs"].take();
        if self.is_hung {
            self.held.push(stream);
            return None;
        }
        let body = self.last_request["body"].as_str()?;
        let serial = (0..).find(|&it| hash([it]).to_hex() == body)?;
        let number = self.last_request["after"].as_u64().map_or(0, |it| it + 1);
        let padding = ",12345678901234567890".repeat(self.padding_words);
        let words = format!("[{serial},{number},{}{padding}]", 1u64 << 63);
        let reply = match number < self.proofs {
            _ if self.knows_no_block => json!("unknown_block").to_string(),
            true => format!(r#"{{"proof":{{"number":{number},"words":{words}}}}}"#),
            false => json!({"none": "the script has no more"}).to_string(),
        };
        let reply = self.instead.map_or(reply, str::to_owned);
        writeln!(stream, "{reply}").ok()
    }
}
