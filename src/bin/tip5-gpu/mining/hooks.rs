//! `--on-event`: runs the user's command for each event that needs a person's attention.

use super::journal::timed_json;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tip5_gpu::miner::Event;

/// How many commands run at once, how many more may wait, and how long each may take.
const RUNNERS: usize = 4;
const BACKLOG: usize = 1000;
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// How long an exit waits for them.
const LAST_CALL: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Hook {
    events: SyncSender<String>,
    unfinished: Arc<AtomicUsize>,
}

impl Hook {
    /// `warn` is told of each command that fails.
    pub fn start(command: &str, warn: impl Fn(String) + Clone + Send + 'static) -> Self {
        let (events, queue) = mpsc::sync_channel::<String>(BACKLOG);
        let (queue, unfinished) = (Arc::new(Mutex::new(queue)), Arc::<AtomicUsize>::default());
        for _ in 0..RUNNERS {
            let (command, warn) = (command.to_owned(), warn.clone());
            let (queue, unfinished) = (Arc::clone(&queue), Arc::clone(&unfinished));
            std::thread::spawn(move || {
                let next = || queue.lock().expect("nothing panics under it").recv();
                while let Ok(json) = next() {
                    if let Err(error) = run(&command, &json) {
                        warn(format!("the --on-event command failed: {error}"));
                    }
                    unfinished.fetch_sub(1, Ordering::Relaxed);
                }
            });
        }
        Self { events, unfinished }
    }

    /// It never blocks. With the backlog full, the event is dropped.
    pub fn hear(&self, event: &Event) {
        use Event::{Block, DeviceFault, Found, Health, NodeDown, RigSilent};
        if let Found { .. }
        | Block { .. }
        | DeviceFault { .. }
        | RigSilent { .. }
        | NodeDown { .. }
        | Health { .. } = event
        {
            self.unfinished.fetch_add(1, Ordering::Relaxed);
            if self.events.try_send(timed_json(event) + "\n").is_err() {
                self.unfinished.fetch_sub(1, Ordering::Relaxed);
            }
        }
    }

    pub fn wait_for_the_last(&self) {
        let start = Instant::now();
        while self.unfinished.load(Ordering::Relaxed) > 0 && start.elapsed() < LAST_CALL {
            std::thread::sleep(POLL);
        }
    }
}

fn run(command: &str, json: &str) -> anyhow::Result<()> {
    // Its output would corrupt `--json`.
    let mut child = shell(command)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()?;
    // An event fits in a pipe's buffer, and a command need not read it.
    let _ = child
        .stdin
        .take()
        .map(|mut it| it.write_all(json.as_bytes()));
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < TIME_LIMIT {
        std::thread::sleep(POLL);
    }
    if child.try_wait()?.is_none() {
        end(&mut child)?;
        child.wait()?;
        anyhow::bail!("it was ended after {} s", TIME_LIMIT.as_secs());
    }
    let status = child.wait()?;
    anyhow::ensure!(status.success(), "{status}");
    Ok(())
}

/// It leads a process group of its own, so that Ctrl-C spares it and `end` reaches its children.
#[cfg(unix)]
fn shell(command: &str) -> Command {
    let mut shell = Command::new("sh");
    std::os::unix::process::CommandExt::process_group(shell.args(["-c", command]), 0);
    shell
}

#[cfg(unix)]
fn end(child: &mut std::process::Child) -> std::io::Result<()> {
    // SAFETY: it takes no pointer. The child has not been waited for, so its id is still its own.
    unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
    child.kill()
}

#[cfg(windows)]
fn shell(command: &str) -> Command {
    let mut shell = Command::new("cmd");
    std::os::windows::process::CommandExt::raw_arg(shell.arg("/C"), command);
    shell
}

#[cfg(windows)]
fn end(child: &mut std::process::Child) -> std::io::Result<()> {
    child.kill()
}
