//! Runs the real program, and reads its JSON events.

use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_tip5-gpu");
pub const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/neptune");
/// The flag for a throwaway `regtest` address.
pub const ADDRESS: &str = "--address @tests/data/neptune/template-address.txt";
pub const API: &str = "--api 127.0.0.1:0";
pub use crate::script::RECEIVER;
pub const PROVER_VARIABLE: &str = "TIP5_PROVER_DIR";
/// Quick retries. And on a busy machine, no giving up on the disk and no second connection.
pub const TIMERS: &str = "--timer retry=50 --timer better=0 --timer disk=60000 --timer fetch=60000";

pub fn command(words: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    command.args(words.split_whitespace());
    // Whoever runs the tests may also be running a prover's service.
    command.env(PROVER_VARIABLE, "no-such-folder");
    // If the tests run under `nohup`, the program would inherit its deafness to SIGHUP.
    // SAFETY: `signal` is async-signal-safe, so it may be called between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    };
    command
}

/// The scripted nodes all have the same chain, so each run gets a state folder of its own.
fn with_own_state(command: &mut Command) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    command.env("XDG_STATE_HOME", folder.path());
    folder
}

fn finished(mut command: Command) -> Output {
    let _state = with_own_state(&mut command);
    command.output().unwrap()
}

/// A state folder to share between runs, and the flag that names it.
pub fn state() -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let flag = format!("--state-dir {}", folder.path().display());
    (folder, flag)
}

/// Runs a command that must succeed, and returns its stdout.
#[track_caller]
pub fn output(words: &str) -> String {
    let output = finished(command(words));
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Runs a command that must fail with this in its message.
#[track_caller]
pub fn refused(words: &str, expected: &str) {
    refused_command(command(words), expected);
}

#[track_caller]
pub fn refused_command(command: Command, expected: &str) {
    let output = finished(command);
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(matches!(output.status.code(), Some(1 | 2)), "{message}");
    assert!(message.contains(expected), "{expected}: {message}");
}

/// The status and the body of a GET, or of a POST if there is a body.
pub fn http(url: &str, token: Option<&str>, body: Option<&str>) -> (u16, String) {
    let config = ureq::Agent::config_builder().proxy(None);
    let agent = config.http_status_as_error(false).build().new_agent();
    let bearer = format!("Bearer {}", token.unwrap_or_default());
    let mut response = match body {
        Some(body) => agent.post(url).header("authorization", bearer).send(body),
        None => agent.get(url).call(),
    };
    let response = response.as_mut().unwrap();
    let text = response.body_mut().read_to_string().unwrap();
    (response.status().as_u16(), text)
}

pub struct Program {
    child: Child,
    events: Receiver<Value>,
    /// Every event read so far.
    pub seen: Vec<Value>,
    _state: TempDir,
}

impl Program {
    pub fn start(words: &str) -> Self {
        Self::spawn(command(words).arg("--json"))
    }

    /// A miner on the CPU that leaves most of it to other tests.
    pub fn mine(node: &str, flags: &str) -> Self {
        Self::start(&format!(
            "mine --device cpu --intensity 20 {TIMERS} --node {node} {flags}"
        ))
    }

    /// A relay, and its URL.
    pub fn relay(node: &str, flags: &str) -> (Self, String) {
        Self::relay_at("http://127.0.0.1:0", node, flags)
    }

    pub fn relay_at(url: &str, node: &str, flags: &str) -> (Self, String) {
        let listen = url.trim_start_matches("http://");
        let mut relay = Self::start(&format!(
            "relay --listen {listen} {TIMERS} --node {node} {flags}"
        ));
        let url = relay.summary_row("relay");
        (relay, url)
    }

    /// The program under limits that these shell commands set.
    pub fn limited(limits: &str, words: &str) -> Self {
        let script = format!("{limits}; exec {PROGRAM} {words} --json");
        let mut shell = Command::new("sh");
        shell.current_dir(env!("CARGO_MANIFEST_DIR"));
        Self::spawn(shell.args(["-c", &script]))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let _state = with_own_state(command);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let (sender, events) = mpsc::channel();
        std::thread::spawn(move || {
            let mut events = lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap());
            events.try_for_each(|event| sender.send(event))
        });
        Self {
            child,
            events,
            seen: Vec::new(),
            _state,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn summary_row(&mut self, name: &str) -> String {
        if self.seen.is_empty() {
            self.next("start");
        }
        let mut rows = self.seen[0]["summary"].as_array().unwrap().iter();
        let row = rows.find(|row| row["name"] == name).unwrap();
        row["value"].as_str().unwrap().to_owned()
    }

    /// The next event of this name.
    #[track_caller]
    pub fn next(&mut self, name: &str) -> Value {
        self.next_with(name, json!({}))
    }

    /// The next event of this name that has these fields. A string need only be contained.
    #[track_caller]
    pub fn next_with(&mut self, name: &str, fields: Value) -> Value {
        let deadline = Instant::now() + Duration::from_secs(400);
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let Ok(event) = self.events.recv_timeout(left) else {
                let last = &self.seen[self.seen.len().saturating_sub(20)..];
                panic!("no {name} with {fields} after {}", json!(last));
            };
            self.seen.push(event.clone());
            let has = |(key, wanted): (&String, &Value)| match (&event[key], wanted) {
                (Value::String(text), Value::String(part)) => text.contains(part),
                (value, wanted) => value == wanted,
            };
            if event["event"] == name && fields.as_object().unwrap().iter().all(has) {
                return event;
            }
        }
    }

    #[track_caller]
    pub fn block(&mut self, fate: &str) -> Value {
        self.next_with("block", json!({"fate": fate}))
    }

    #[track_caller]
    pub fn notice(&mut self, part: &str) -> Value {
        self.next_with("notice", json!({"message": part}))
    }

    #[track_caller]
    pub fn waits(&mut self, reason: &str) {
        self.next_with("waiting", json!({"reason": reason}));
    }

    /// What a route of its API answers. It must have been started with `--api`.
    pub fn get(&mut self, route: &str) -> (u16, String) {
        http(&(self.summary_row("dashboard") + route), None, None)
    }

    pub fn status(&mut self) -> Value {
        self.get("status").1.parse().unwrap()
    }

    pub fn health(&mut self) -> (u16, String) {
        self.get("healthz")
    }

    /// Waits for the log, and then the API, to give this cause for earning nothing.
    #[track_caller]
    pub fn is_in_trouble(&mut self, cause: &str) {
        self.next_with("health", json!({"trouble": cause}));
        let (status, text) = self.health();
        assert!(status == 503 && text.contains(cause), "{status} {text}");
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        let status = Command::new("sh").args(["-c", &kill]).status();
        assert!(status.unwrap().success());
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn exit(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    /// Waits for a clean end, and returns the counts of blocks.
    #[track_caller]
    pub fn finish(&mut self) -> Value {
        let blocks = self.next("summary")["blocks"].take();
        assert!(self.exit().success());
        blocks
    }

    #[track_caller]
    pub fn stop(&mut self) -> Value {
        self.signal("TERM");
        self.finish()
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
