//! Output: a line for each event, as text or JSON, with the live table under them on a terminal.

use super::outputs::OutputArgs;
use super::screen::Screen;
use super::session::LogLine;
use super::table::si;
use anyhow::Context;
use console::style;
use serde::Serialize;
use serde_json::json;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::time::SystemTime;
use tip5_gpu::miner::{Blocks, Event, Fate, SetupProblem, Work};

pub struct Journal {
    json: bool,
    /// The terminal, if the table is drawn.
    screen: Option<Screen>,
    file: Option<File>,
    /// What people call each of the rig's devices.
    labels: Vec<String>,
    /// Restamps and proposals of equal reward are not worth a line.
    last_work: Option<Work>,
    /// What has been advised about the nodes.
    advice: BTreeSet<&'static str>,
    closed: bool,
}

fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

/// An event's JSON, with the time.
pub fn timed_json(object: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct Timed<T> {
        time: String,
        #[serde(flatten)]
        object: T,
    }
    let time = now();
    serde_json::to_string(&Timed { time, object }).expect("events are objects")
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
    pub fn new(args: &OutputArgs, labels: Vec<String>) -> anyhow::Result<Self> {
        let open = |path: &std::path::PathBuf| {
            let file = File::options().create(true).append(true).open(path);
            file.with_context(|| format!("cannot open the log file {}", path.display()))
        };
        Ok(Self {
            json: args.json,
            screen: Screen::open().filter(|_| !args.json),
            file: args.log_file.as_ref().map(open).transpose()?,
            labels,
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
        self.append(&format!("{} {}", now(), plain(message)));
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

    /// The periodic figures. Under a live table they go only to the file.
    pub fn status(&mut self, figures: &impl Serialize, text: &str) {
        match self.screen.is_some() && !self.labels.is_empty() {
            true => self.append(&format!("{} {text}", now())),
            false => self.figures("status", figures, text),
        }
    }

    /// Lines for people, which JSON has no use for.
    pub fn remarks(&mut self, lines: impl IntoIterator<Item = String>) {
        if !self.json {
            lines.into_iter().for_each(|line| self.line(&line));
        }
    }

    /// Replaces the live table.
    pub fn draw(&mut self, rows: &[String]) {
        self.screen.iter_mut().for_each(|screen| screen.draw(rows));
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::DeviceReady {
                device,
                name,
                kernel,
                ..
            } => self.line(&format!(
                "device {}: {}, kernel {kernel}",
                self.labels[device],
                plain(&name)
            )),
            Event::DeviceFault {
                device,
                error,
                retry_seconds,
                ..
            } => self.notice(&format!(
                "device {}: {error}; restart in {retry_seconds} s",
                self.labels[device]
            )),
            Event::NodeUp {
                node,
                network,
                page,
                ..
            } => {
                self.line(&format!("node {node}: connected, on {network}"));
                if let Some(page) = page {
                    self.line(&format!("your rigs and blocks are shown at {page}"));
                }
            }
            Event::NodeDown { node, error, .. } => self.notice(&format!("node {node}: {error}")),
            Event::Notice { message, .. } => self.notice(&message),
            Event::Proofs(proofs) => self.line(&super::figures::proofs(&proofs)),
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
                rig,
                proof,
                ..
            } => {
                let proof =
                    proof.map_or(String::new(), |it| format!(" with further proof {it:.16}"));
                let paid = address.map_or(String::new(), |it| format!(", paying {}", plain(&it)));
                let rig = rig.map_or("a rig".to_owned(), |name| format!("rig {}", plain(&name)));
                let by = device.map_or(rig, |device| format!("device {}", self.labels[device]));
                match height {
                    0 => self.line(&format!("{by} found a demo block: {hash}")),
                    _ => self.line(&format!("{by} found block {height}{proof}{paid}: {hash}")),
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
            Event::RigJoined { rig, address, .. } => {
                let from = address.map_or(String::new(), |it| format!(" from {it}"));
                self.line(&plain(&format!("rig {rig} joined{from}")));
            }
            Event::RigSilent { rig, .. } => self.notice(&format!("rig {rig} has fallen silent")),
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
        self.print(&timed_json(object));
    }

    fn line(&mut self, text: &str) {
        self.print(&format!("{} {text}", style(now()).dim()));
    }

    fn print(&mut self, text: &str) {
        self.draw(&[]);
        self.append(text);
        let result = writeln!(io::stdout(), "{text}");
        self.closed |= result.is_err_and(|error| error.kind() == ErrorKind::BrokenPipe);
    }

    /// A full disk is no reason to stop mining.
    fn append(&mut self, text: &str) {
        let line = || format!("{}\n", console::strip_ansi_codes(text));
        let _ = self
            .file
            .as_mut()
            .map(|file| file.write_all(line().as_bytes()));
    }
}
