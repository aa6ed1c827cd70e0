//! The main thread of a long-running command: events in, and signals.

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;
use tip5_gpu::miner::Event;

/// Events wait for a stalled terminal or pipe up to this many, and are then dropped, so that
/// mining never waits for output.
const BACKLOG: usize = 10_000;
/// Signals this close together count as one: `timeout` signals a program, and then its group.
const ECHO: Duration = Duration::from_millis(40);

/// A line from the rig, or from another part of the program.
pub enum LogLine {
    Event(Event),
    Notice(String),
}

pub struct Session {
    entries: Receiver<LogLine>,
    signalled: Arc<AtomicBool>,
    ended: bool,
}

impl Session {
    /// From now on a first SIGINT or SIGTERM is noted, and a second ends the process.
    pub fn start() -> anyhow::Result<(Self, SyncSender<LogLine>)> {
        let [signalled, armed] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(signal, 128 + signal, Arc::clone(&armed))?;
            flag::register(signal, Arc::clone(&signalled))?;
        }
        let first = Arc::clone(&signalled);
        std::thread::spawn(move || {
            while !first.load(Ordering::Relaxed) {
                std::thread::sleep(ECHO);
            }
            std::thread::sleep(ECHO);
            armed.store(true, Ordering::Relaxed);
        });
        let (sender, entries) = mpsc::sync_channel(BACKLOG);
        let session = Self {
            entries,
            signalled,
            ended: false,
        };
        Ok((session, sender))
    }

    pub fn is_signalled(&self) -> bool {
        self.signalled.load(Ordering::Relaxed)
    }

    /// What arrives in the next tenth of a second. `None` once the miner has stopped.
    pub fn tick(&mut self) -> Option<Vec<LogLine>> {
        let first = match self.entries.recv_timeout(Duration::from_millis(100)) {
            _ if self.ended => return None,
            Err(RecvTimeoutError::Disconnected) => return None,
            first => first.ok(),
        };
        let entries: Vec<_> = first.into_iter().chain(self.entries.try_iter()).collect();
        self.ended = (entries.iter()).any(|entry| matches!(entry, LogLine::Event(Event::Stopped)));
        Some(entries)
    }
}

/// The miner's event callback. Only its last event may wait for room.
pub fn forward(sender: SyncSender<LogLine>) -> impl FnMut(Event) {
    move |event| match event {
        Event::Stopped => drop(sender.send(LogLine::Event(event))),
        _ => drop(sender.try_send(LogLine::Event(event))),
    }
}
