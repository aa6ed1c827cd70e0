//! The queue that carries events and notices from any thread to the main one, which prints them.

use std::sync::mpsc::{self, Receiver, SyncSender};
use tip5_gpu::miner::Event;

/// The most lines that wait for a stalled terminal or pipe. Further ones are dropped, so that
/// mining never waits for output.
const BACKLOG: usize = 10_000;

/// A line from the miner, or from another part of the program.
pub enum LogLine {
    Event(Event),
    Notice(String),
}

/// The sending end of the log. It never blocks.
#[derive(Clone)]
pub struct Log(SyncSender<LogLine>);

impl Log {
    pub fn open() -> (Self, Receiver<LogLine>) {
        let (sender, lines) = mpsc::sync_channel(BACKLOG);
        (Self(sender), lines)
    }

    pub fn event(&self, event: Event) {
        let _ = self.0.try_send(LogLine::Event(event));
    }

    pub fn notice(&self, message: String) {
        let _ = self.0.try_send(LogLine::Notice(message));
    }
}
