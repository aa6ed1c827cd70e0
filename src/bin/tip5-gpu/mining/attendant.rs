//! The start-up and the main loop that `mine` and `relay` share.

use super::api::{self, Api};
use super::journal::Journal;
use super::miner::Miner;
use super::outputs::OutputArgs;
use super::session::Session;
use std::path::PathBuf;

/// Rows of a name and a value, which are shown at the start.
pub type SummaryRows = Vec<(&'static str, String)>;

/// What a command is told, ten times a second, so that it can show its figures.
pub struct Moment {
    /// Whether lines have just been printed.
    pub has_printed: bool,
    pub is_stopping: bool,
}

pub struct Attendant {
    pub session: Session,
    pub journal: Journal,
    api: Option<Api>,
}

impl Attendant {
    /// Opens all that the flags ask for. That comes before the miner starts, because exiting with an
    /// error while a device is being opened can crash its driver.
    ///
    /// `labels` are what people call a rig's devices.
    pub fn prepare(outputs: &OutputArgs, labels: Vec<String>) -> anyhow::Result<Self> {
        Ok(Self {
            session: Session::start(outputs.on_event.as_deref())?,
            journal: Journal::new(outputs, labels)?,
            api: outputs.api.map(Api::bind).transpose()?,
        })
    }

    /// The most files that it can have open.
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
        self.journal.start(&summary);
    }

    /// Logs the miner's events until it has stopped, and returns its error if it had one.
    pub fn attend(
        &mut self,
        miner: &Miner,
        mut show: impl FnMut(&mut Journal, Moment),
    ) -> anyhow::Result<()> {
        let journal = &mut self.journal;
        let mut is_stopping = false;
        while let Some(entries) = self.session.tick() {
            let has_printed = !entries.is_empty();
            entries.into_iter().for_each(|entry| journal.entry(entry));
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
            show(journal, moment);
        }
        journal.draw(&[]);
        miner.join().map_err(|error| journal.advised(error))
    }
}
