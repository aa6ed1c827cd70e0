//! `--on-event`: runs the user's command for each event that needs a person's attention.

use super::shell::ShellCommand;
use crate::mining::log_line::Log;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How many commands run at once.
const RUNNERS: usize = 4;
/// How many more events may wait for their command.
const BACKLOG: usize = 1000;
/// How long a command may run before it is killed.
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// How long an exit waits for the commands that are being killed.
const ENDING_TIME: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(10);

/// A queue of events, and the threads that run the user's command for each.
pub struct Hook {
    events: SyncSender<String>,
    progress: Arc<HookProgress>,
}

#[derive(Default)]
struct HookProgress {
    /// The commands that are running or waiting.
    unfinished: AtomicUsize,
    /// Set when the program is exiting. Running commands are then killed, and waiting ones are
    /// skipped.
    is_exiting: AtomicBool,
}

impl HookProgress {
    fn wait_for_all(&self, deadline: Instant) {
        while self.unfinished.load(Ordering::Relaxed) > 0 && Instant::now() < deadline {
            std::thread::sleep(POLL);
        }
    }
}

impl Hook {
    /// Starts the threads that run the command. The log is told of each run that fails.
    pub fn start(command: &str, log: &Log) -> Self {
        let (events, queue) = mpsc::sync_channel::<String>(BACKLOG);
        let queue = Arc::new(Mutex::new(queue));
        let progress = Arc::<HookProgress>::default();
        for _ in 0..RUNNERS {
            let command = command.to_owned();
            let log = log.clone();
            let queue = Arc::clone(&queue);
            let progress = Arc::clone(&progress);
            std::thread::spawn(move || {
                let next = || queue.lock().expect("nothing panics under it").recv();
                while let Ok(json) = next() {
                    if let Err(error) = run(&command, &json, &progress.is_exiting) {
                        log.notice(format!("the --on-event command failed: {error}"));
                    }
                    progress.unfinished.fetch_sub(1, Ordering::Relaxed);
                }
            });
        }
        Self { events, progress }
    }

    /// Queues an event's JSON without blocking. If the backlog is full, the event is dropped.
    pub fn queue(&self, json: String) {
        self.progress.unfinished.fetch_add(1, Ordering::Relaxed);
        if self.events.try_send(json).is_err() {
            self.progress.unfinished.fetch_sub(1, Ordering::Relaxed);
        }
    }

    /// Lets the commands run until the deadline, and ends those that have not finished by then.
    pub fn finish(&self, deadline: Instant) {
        self.progress.wait_for_all(deadline);
        self.progress.is_exiting.store(true, Ordering::Relaxed);
        self.progress.wait_for_all(Instant::now() + ENDING_TIME);
    }
}

/// Runs the command with one line of JSON as its input, and waits for it. The command is killed
/// after `TIME_LIMIT`, or once `is_exiting` is set.
pub fn run(command: &str, json: &str, is_exiting: &AtomicBool) -> anyhow::Result<()> {
    let is_exiting = || is_exiting.load(Ordering::Relaxed);
    if is_exiting() {
        return Ok(());
    }
    let mut running = ShellCommand::start(command, &format!("{json}\n"))?;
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
