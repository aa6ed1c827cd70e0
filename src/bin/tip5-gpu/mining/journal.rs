//! Output: a line for each event, as text or JSON, with the live table under them on a terminal.

use super::session::LogLine;
use super::table::{duration, si};
use crate::units::rate;
use console::{Term, style};
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Write};
use std::time::SystemTime;
use tip5_gpu::miner::{Blocks, Event, Fate, SetupProblem, Status, Work};

pub struct Journal {
    json: bool,
    /// The terminal, if the table is drawn.
    screen: Option<Term>,
    /// The rows of the table that are on it.
    drawn: usize,
    /// Restamps and proposals of equal reward are not worth a line.
    last_work: Option<Work>,
    /// What has been advised about the nodes.
    advice: BTreeSet<&'static str>,
    closed: bool,
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

/// Text from a driver or a node, without what a terminal would obey.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A demo's blocks have no fate.
pub fn tally(blocks: &Blocks, demo: bool) -> String {
    if demo {
        return format!("{} found", blocks.found);
    }
    format!(
        "{} found, {} accepted, {} rejected, {} stale, {} orphaned",
        blocks.found, blocks.accepted, blocks.rejected, blocks.stale, blocks.orphaned
    )
}

impl Journal {
    pub fn new(json: bool) -> Self {
        let capable = |term: &Term| term.is_term() && !console::is_dumb();
        Self {
            json,
            screen: Some(Term::buffered_stdout()).filter(|term| !json && capable(term)),
            drawn: 0,
            last_work: None,
            advice: BTreeSet::new(),
            closed: false,
        }
    }

    pub fn has_table(&self) -> bool {
        self.screen.is_some()
    }

    /// Whether the reader of stdout has gone. Any other failure to write, such as a full disk,
    /// is no reason to stop mining.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// The start-up summary.
    pub fn start(&mut self, rows: &[(&str, String)]) {
        let version = env!("CARGO_PKG_VERSION");
        if self.json {
            let rows = rows
                .iter()
                .map(|(name, value)| json!({"name": name, "value": value}));
            let summary: Vec<_> = rows.collect();
            return self.object(&json!({"event": "start", "version": version, "summary": summary}));
        }
        self.print(&format!("{} {version}", style("tip5-gpu").bold()));
        for (name, value) in rows {
            self.print(&format!("  {:9} {}", style(name).cyan(), plain(value)));
        }
    }

    /// An error of the miner's, with the advice that its nodes' problems called for.
    pub fn advised(&self, error: tip5_gpu::Error) -> anyhow::Error {
        let advice = Vec::from_iter(self.advice.iter().copied());
        match advice[..] {
            [] => error.into(),
            _ => anyhow::anyhow!("{error}: {}", advice.join("; ")),
        }
    }

    pub fn entry(&mut self, mut entry: LogLine) {
        let advised = |text: &mut String, problem: Option<SetupProblem>| {
            (problem.and_then(super::nodes::advice)).inspect(|it| *text += &format!(": {it}"))
        };
        match &mut entry {
            LogLine::Event(Event::NodeDown { error, problem, .. }) => {
                self.advice.extend(advised(error, *problem));
            }
            LogLine::Event(Event::Notice {
                message, problem, ..
            }) => _ = advised(message, *problem),
            _ => {}
        }
        match entry {
            LogLine::Event(event) if self.json => self.object(&event),
            LogLine::Event(event) => self.event(event),
            LogLine::Notice(message) => self.notice(&message),
        }
    }

    pub fn notice(&mut self, message: &str) {
        if self.json {
            return self.object(&json!({"event": "notice", "message": message}));
        }
        self.draw(&[]);
        let message = style(plain(message)).for_stderr().yellow();
        let _ = writeln!(io::stderr(), "{} {message}", now());
    }

    /// Says why the program does not end at once, if it will not.
    pub fn stopping(&mut self, blocks: &Blocks) {
        if blocks.pending > 0 {
            self.notice(
                "stopping once a found block is sent; a second signal leaves it for the next run",
            );
        }
    }

    /// Figures, as a JSON event of this name or as a line of text.
    pub fn figures(&mut self, event: &str, figures: &impl Serialize, text: &str) {
        #[derive(Serialize)]
        struct Named<'a, T> {
            event: &'a str,
            #[serde(flatten)]
            figures: T,
        }
        if self.json {
            self.object(&Named { event, figures });
        } else {
            self.line(text);
        }
    }

    /// Replaces the live table.
    pub fn draw(&mut self, rows: &[String]) {
        let Some(screen) = &self.screen else { return };
        // A row that wrapped or scrolled off could not be cleared.
        let (height, width) = screen.size();
        let rows = &rows[..rows.len().min(usize::from(height).saturating_sub(1))];
        if self.drawn > 0 {
            let _ = screen.clear_last_lines(self.drawn);
        }
        self.drawn = rows.len();
        for row in rows {
            let width = usize::from(width).saturating_sub(1);
            let _ = screen.write_line(&console::truncate_str(row, width, ""));
        }
        let _ = screen.flush();
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::DeviceReady {
                device,
                name,
                kernel,
                ..
            } => self.line(&format!(
                "device #{device}: {}, kernel {kernel}",
                plain(&name)
            )),
            Event::DeviceFault {
                device,
                error,
                retry_seconds,
                ..
            } => self.notice(&format!(
                "device #{device}: {error}; restart in {retry_seconds} s"
            )),
            Event::NodeUp { node, network, .. } => {
                self.line(&format!("node {node}: connected, on {network}"));
            }
            Event::NodeDown { node, error, .. } => self.notice(&format!("node {node}: {error}")),
            Event::Notice { message, .. } => self.notice(&message),
            Event::Work(work) => self.work(work),
            Event::Waiting { reason, .. } => {
                self.last_work = None;
                self.line(&format!("waiting: {reason}"));
            }
            Event::Found {
                device,
                height,
                hash,
                address,
                ..
            } => {
                let paid = address.map_or(String::new(), |it| format!(", paying {}", plain(&it)));
                let by = device.map_or("a rig".to_owned(), |device| format!("device #{device}"));
                match height {
                    0 => self.line(&format!("{by} found a demo block: {hash}")),
                    _ => self.line(&format!("{by} found block {height}{paid}: {hash}")),
                }
            }
            Event::Block {
                height,
                hash,
                fate,
                reason,
                ..
            } => {
                let word = style(format!("{fate:?}").to_lowercase()).bold();
                let word = if fate == Fate::Accepted {
                    word.green()
                } else {
                    word.red()
                };
                let reason = reason.map_or(String::new(), |it| format!(" ({})", plain(&it)));
                self.line(&format!("block {height} {word}{reason}: {hash}"));
            }
            Event::Health { trouble, .. } => match trouble {
                Some(cause) => self.notice(&format!("earning nothing: {cause}")),
                None => self.line("healthy again"),
            },
            _ => {}
        }
    }

    fn work(&mut self, work: Work) {
        let key = |work: &Work| (work.node.clone(), work.parent, work.reward);
        let difficulty = si(work.difficulty);
        match &work.node {
            None => self.line(&format!(
                "mining the demo puzzle at difficulty {difficulty}"
            )),
            Some(_) if self.last_work.as_ref().map(key) == Some(key(&work)) => {}
            Some(node) => self.line(&format!(
                "mining block {} for {node}: difficulty {difficulty}, reward {:.4} coins",
                work.height, work.reward
            )),
        }
        self.last_work = Some(work);
    }

    fn object(&mut self, object: &impl Serialize) {
        #[derive(Serialize)]
        struct Timed<T> {
            time: String,
            #[serde(flatten)]
            object: T,
        }
        let time = now();
        self.print(&serde_json::to_string(&Timed { time, object }).expect("events are objects"));
    }

    fn line(&mut self, text: &str) {
        self.print(&format!("{} {text}", style(now()).dim()));
    }

    fn print(&mut self, text: &str) {
        self.draw(&[]);
        let result = writeln!(io::stdout(), "{text}");
        self.closed |= result.is_err_and(|error| error.kind() == ErrorKind::BrokenPipe);
    }
}

/// The line that stands in for the table.
pub fn progress(status: &Status) -> String {
    let [short, minute, long] = super::table::windows(&status.rates).map(rate);
    let outlook = match (status.waiting, status.expected_block_seconds) {
        (Some(reason), _) => format!(", waiting: {reason}"),
        (None, Some(seconds)) => format!(", a block expected every {}", duration(seconds)),
        (None, None) => String::new(),
    };
    let idle = status.idle_share * 100.0;
    format!("rate {short} (10 s), {minute} (60 s), {long} (15 min), idle {idle:.0}%{outlook}")
}
