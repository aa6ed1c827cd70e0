//! Output: a line for each event, as text or JSON, with the live table under them on a terminal.

use super::advice::advice;
use super::log_file::LogFile;
use super::log_line::LogLine;
use super::narrator::{Narrator, advised};
use super::outputs::OutputArgs;
use super::screen::Screen;
use super::words::{now, plain};
use console::style;
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;
use tip5_gpu::miner::{Blocks, Event, Fate, Work};

/// Writes all of a miner's output: to stdout and stderr, and to the log file.
pub struct Journal {
    json: bool,
    /// The terminal, if it can show a table.
    screen: Option<Screen>,
    file: Option<LogFile>,
    narrator: Arc<Narrator>,
    /// The latest work. New work gets a line of text only if its node, parent or reward differs, so
    /// that a restamp or a proposal of equal reward gets none.
    last_work: Option<Work>,
    /// The advice that the nodes' problems have called for. It is repeated if the miner ends with
    /// an error.
    advice: BTreeSet<&'static str>,
    closed: bool,
}

impl Journal {
    pub fn new(args: &OutputArgs, narrator: Arc<Narrator>) -> anyhow::Result<Self> {
        Ok(Self {
            json: args.json,
            screen: Screen::open().filter(|_| !args.json),
            file: args.log_file.as_deref().map(LogFile::open).transpose()?,
            narrator,
            last_work: None,
            advice: BTreeSet::new(),
            closed: false,
        })
    }

    pub fn has_table(&self) -> bool {
        self.screen.is_some()
    }

    /// Whether the reader of stdout has gone. Any other failure to write, such as a full disk,
    /// is no reason to stop mining.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Prints the start-up summary.
    pub fn start(&mut self, rows: &[(&str, String)]) {
        let version = env!("CARGO_PKG_VERSION");
        if self.json {
            let rows = rows
                .iter()
                .map(|(name, value)| json!({"name": name, "value": value}));
            let summary: Vec<_> = rows.collect();
            let start = json!({"event": "start", "version": version, "summary": summary});
            return self.object(&start, &format!("tip5-gpu {version} has started"));
        }
        self.print(&format!("{} {version}", style("tip5-gpu").bold()));
        for (name, value) in rows {
            self.print(&format!("  {:9} {}", style(name).cyan(), plain(value)));
        }
    }

    /// Returns the miner's error, with any advice that its nodes' problems called for added to the
    /// message.
    pub fn advised(&self, error: tip5_gpu::Error) -> anyhow::Error {
        let advice = Vec::from_iter(self.advice.iter().copied());
        match advice[..] {
            [] => error.into(),
            _ => anyhow::anyhow!("{error}: {}", advice.join("; ")),
        }
    }

    /// Writes one line of the log, as JSON or as text.
    pub fn entry(&mut self, entry: LogLine) {
        let mut event = match entry {
            LogLine::Notice(message) => return self.notice(&message),
            LogLine::Event(event) => event,
        };
        let sentence = self.narrator.sentence(&event);
        // The sentence has the advice already. Add it to the event's own fields too, for the JSON.
        match &mut event {
            Event::NodeDown { error, problem, .. } => {
                self.advice.extend(problem.and_then(advice));
                *error = advised(error, *problem);
            }
            Event::Notice {
                message, problem, ..
            } => *message = advised(message, *problem),
            _ => {}
        }
        match self.json {
            true => self.object(&event, &sentence),
            false => self.tell(event, &sentence),
        }
    }

    /// Writes a warning: as a `notice` event in JSON, or else in yellow on stderr.
    pub fn notice(&mut self, message: &str) {
        if self.json {
            return self.object(&json!({"event": "notice", "message": message}), message);
        }
        self.draw(&[]);
        self.append(&format!("{} {}", now(), plain(message)));
        let message = style(plain(message)).for_stderr().yellow();
        let _ = writeln!(io::stderr(), "{} {message}", now());
    }

    /// Tells the user if the exit must wait for a found block to be sent.
    pub fn stopping(&mut self, blocks: &Blocks) {
        if blocks.pending > 0 {
            self.notice(
                "stopping once a found block is sent; a second signal leaves it for the next run",
            );
        }
    }

    /// Prints figures: with `--json` as an event of this name, and otherwise as the line `text`.
    pub fn figures(&mut self, event: &str, figures: &impl Serialize, text: &str) {
        #[derive(Serialize)]
        struct Named<'a, T> {
            event: &'a str,
            #[serde(flatten)]
            figures: T,
        }
        if self.json {
            self.object(&Named { event, figures }, text);
        } else {
            self.line(text);
        }
    }

    /// Writes a line to the log file alone. It is for figures that the terminal shows in the live
    /// table.
    pub fn file_only(&mut self, text: &str) {
        self.append(&format!("{} {text}", now()));
    }

    /// Prints lines for people, or nothing with `--json`. They have no timestamp, so that a table
    /// of them fits the terminal.
    pub fn remarks(&mut self, lines: impl IntoIterator<Item = String>) {
        if !self.json {
            for line in lines {
                self.print(&line);
            }
        }
    }

    /// Replaces the live table, if there is one. With no rows, this erases it.
    pub fn draw(&mut self, rows: &[String]) {
        if let Some(screen) = &mut self.screen {
            screen.draw(rows);
        }
    }

    /// Writes an event as text: a fault to stderr, and the rest to stdout.
    fn tell(&mut self, event: Event, sentence: &str) {
        match event {
            Event::DeviceFault { .. }
            | Event::NodeDown { .. }
            | Event::Notice { .. }
            | Event::RigSilent { .. }
            | Event::Alarm { .. } => self.notice(sentence),
            // The alarms say all that a change of health does, and the summary follows a stop.
            Event::Health { .. } | Event::Stopped => {}
            Event::NodeUp {
                page: Some(page), ..
            } => {
                self.line(sentence);
                self.line(&format!("your rigs and blocks are shown at {page}"));
            }
            Event::Work(work) => {
                let key = |work: &Work| (work.node.clone(), work.parent, work.reward);
                if work.node.is_none() || self.last_work.as_ref().map(key) != Some(key(&work)) {
                    self.line(sentence);
                }
                self.last_work = Some(work);
            }
            Event::Waiting { .. } => {
                self.last_work = None;
                self.line(sentence);
            }
            Event::Block { fate, .. } => match fate {
                Fate::Accepted => self.line(&style(sentence).green().bold().to_string()),
                _ => self.line(&style(sentence).red().bold().to_string()),
            },
            _ => self.line(sentence),
        }
    }

    fn object(&mut self, object: &impl Serialize, sentence: &str) {
        self.print(&self.narrator.json(object, sentence));
    }

    fn line(&mut self, text: &str) {
        self.print(&format!("{} {text}", style(now()).dim()));
    }

    /// Erases the live table, and writes the text to the log file and stdout.
    fn print(&mut self, text: &str) {
        self.draw(&[]);
        self.append(text);
        let result = writeln!(io::stdout(), "{text}");
        self.closed |= result.is_err_and(|error| error.kind() == ErrorKind::BrokenPipe);
    }

    fn append(&mut self, text: &str) {
        if let Some(file) = &mut self.file {
            file.append(text);
        }
    }
}
