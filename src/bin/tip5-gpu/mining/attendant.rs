//! The start-up and the main loop that `mine` and `relay` share.

use super::api::{self, Api};
use super::journal::Journal;
use super::miner::Miner;
use super::narrator::Narrator;
use super::outputs::OutputArgs;
use super::session::Session;
use super::words::SummaryRows;
use std::path::PathBuf;
use std::sync::Arc;

/// What the main loop tells the command's `show` callback at each turn. A turn comes at least ten
/// times a second.
pub struct Moment {
    /// Whether lines have just been printed.
    pub has_printed: bool,
    pub is_stopping: bool,
}

/// What the `show` callback answers: whether the run should go on.
#[derive(PartialEq)]
pub enum Wish {
    GoOn,
    Quit,
}

/// All that surrounds a running miner: its signals and alerts, its output and its status API.
pub struct Attendant {
    pub session: Session,
    pub journal: Journal,
    api: Option<Api>,
}

impl Attendant {
    /// Opens the log file, the alerts and the API's socket. Call it before the miner starts,
    /// because exiting with an error while a device is being opened can crash its driver.
    pub fn prepare(outputs: &OutputArgs, narrator: Narrator) -> anyhow::Result<Self> {
        let narrator = Arc::new(narrator);
        Ok(Self {
            session: Session::start(&outputs.alerts, Arc::clone(&narrator))?,
            journal: Journal::new(outputs, narrator)?,
            api: outputs.api.map(Api::bind).transpose()?,
        })
    }

    /// The most file descriptors that the status API's connections can take.
    pub fn open_files(&self) -> usize {
        self.api.as_ref().map_or(0, |_| api::CONNECTIONS)
    }

    /// Prints the summary, and starts to serve the status API.
    pub fn introduce(
        &mut self,
        miner: &Miner,
        mut summary: SummaryRows,
        state_dir: Option<PathBuf>,
    ) {
        if let Some(api) = self.api.take() {
            summary.extend(api.serve(miner.clone(), state_dir));
        }
        let webhooks = self.session.alerts.webhook_names();
        summary.extend(webhooks.map(|name| ("alerts", name.to_owned())));
        self.journal.start(&summary);
    }

    /// Logs the miner's events until it has stopped, and returns its error if it had one.
    pub fn attend(
        &mut self,
        miner: &Miner,
        mut show: impl FnMut(&mut Journal, Moment) -> Wish,
    ) -> anyhow::Result<()> {
        let journal = &mut self.journal;
        let mut is_stopping = false;
        while let Some(entries) = self.session.tick() {
            let has_printed = !entries.is_empty();
            for entry in entries {
                journal.entry(entry);
            }
            if journal.is_closed() {
                self.session.end();
            }
            if self.session.is_over() && !is_stopping {
                is_stopping = true;
                journal.stopping(&miner.blocks());
            }
            let moment = Moment {
                has_printed,
                is_stopping,
            };
            if show(journal, moment) == Wish::Quit {
                self.session.end();
            }
        }
        journal.draw(&[]);
        miner.join().map_err(|error| journal.advised(error))
    }
}
