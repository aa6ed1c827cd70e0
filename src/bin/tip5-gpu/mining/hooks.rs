//! `--on-event`: runs the user's command for each event that needs a person's attention.

use super::journal::timed_json;
use super::shell::ShellCommand;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tip5_gpu::miner::Event;

/// How many commands run at once, how many more may wait, and how long each may take.
const RUNNERS: usize = 4;
const BACKLOG: usize = 1000;
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// How long an exit waits for them to finish, and then for them to be ended.
const LAST_CALL: Duration = Duration::from_secs(2);
const ENDING_TIME: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct Hook {
    events: SyncSender<String>,
    progress: Arc<HookProgress>,
}

#[derive(Default)]
struct HookProgress {
    /// The commands that are running or waiting.
    unfinished: AtomicUsize,
    /// Set when the program will wait for them no longer.
    is_exiting: AtomicBool,
}

impl HookProgress {
    fn wait_for_all(&self, limit: Duration) {
        let start = Instant::now();
        while self.unfinished.load(Ordering::Relaxed) > 0 && start.elapsed() < limit {
            std::thread::sleep(POLL);
        }
    }
}

impl Hook {
    /// `warn` is told of each command that fails.
    pub fn start(command: &str, warn: impl Fn(String) + Clone + Send + 'static) -> Self {
        let (events, queue) = mpsc::sync_channel::<String>(BACKLOG);
        let queue = Arc::new(Mutex::new(queue));
        let progress = Arc::<HookProgress>::default();
        for _ in 0..RUNNERS {
            let command = command.to_owned();
            let warn = warn.clone();
            let queue = Arc::clone(&queue);
            let progress = Arc::clone(&progress);
            std::thread::spawn(move || {
                let next = || queue.lock().expect("nothing panics under it").recv();
                while let Ok(json) = next() {
                    if let Err(error) = run(&command, &json, &progress.is_exiting) {
                        warn(format!("the --on-event command failed: {error}"));
                    }
                    progress.unfinished.fetch_sub(1, Ordering::Relaxed);
                }
            });
        }
        Self { events, progress }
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
            self.progress.unfinished.fetch_add(1, Ordering::Relaxed);
            if self.events.try_send(timed_json(event) + "\n").is_err() {
                self.progress.unfinished.fetch_sub(1, Ordering::Relaxed);
            }
        }
    }

    /// Gives the commands a moment to finish, and ends those that do not.
    pub fn finish(&self) {
        self.progress.wait_for_all(LAST_CALL);
        self.progress.is_exiting.store(true, Ordering::Relaxed);
        self.progress.wait_for_all(ENDING_TIME);
    }
}

fn run(command: &str, json: &str, is_exiting: &AtomicBool) -> anyhow::Result<()> {
    let is_exiting = || is_exiting.load(Ordering::Relaxed);
    if is_exiting() {
        return Ok(());
    }
    let mut running = ShellCommand::start(command, json)?;
    let start = Instant::now();
    while start.elapsed() < TIME_LIMIT && !is_exiting() {
        if let Some(status) = running.exit_status()? {
            anyhow::ensure!(status.success(), "{status}");
            return Ok(());
        }
        std::thread::sleep(POLL);
    }
    running.end()?;
    anyhow::bail!("it was ended after {} s", start.elapsed().as_secs())
}
