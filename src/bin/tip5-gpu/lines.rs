//! Reading the text that `hash` and `merkle` take: one input a line, of any number of lines.

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use std::fs::File;
use std::io::{BufRead, BufReader, IsTerminal, Read, stdin};
use std::path::PathBuf;
use tip5_gpu::{Hasher, InputLine, Params};

/// The most bytes of a line: about three million elements.
const LONGEST_LINE: u64 = 64 << 20;

#[derive(Clone, Copy, clap::ValueEnum)]
enum ParamsName {
    Neptune,
    Nockchain,
}

/// The arguments that `hash` and `merkle` share.
#[derive(clap::Args)]
pub struct InputArgs {
    /// Whose rounds and constants to use
    #[arg(long, default_value = "neptune", ignore_case = true)]
    params: ParamsName,
    /// The input; standard input if it is absent or `-`
    #[arg(value_parser = crate::paths::parser())]
    file: Option<PathBuf>,
}

impl InputArgs {
    /// Opens the input, and then the device, so that a missing file is told at once.
    pub fn open(&self, flags: &tip5_gpu::flags::DeviceArgs) -> Result<(Lines, Hasher)> {
        let path = self.file.as_ref().filter(|path| path.as_os_str() != "-");
        let (name, size, bytes): (_, _, Box<dyn Read>) = match path {
            None => ("standard input".into(), None, Box::new(stdin())),
            Some(path) => {
                let file = File::open(path).with_context(|| format!("cannot open {path:?}"))?;
                let metadata = file.metadata()?;
                let size = metadata.is_file().then_some(metadata.len());
                (format!("{path:?}"), size, Box::new(file))
            }
        };
        let hasher = flags.open()?.with_params(match self.params {
            ParamsName::Neptune => Params::NEPTUNE,
            ParamsName::Nockchain => Params::NOCKCHAIN,
        });
        let is_typed = path.is_none() && stdin().is_terminal();
        let progress = match (is_typed, size) {
            (true, _) => ProgressBar::hidden(),
            (_, Some(size)) => bar(
                Some(size),
                "{wide_bar} {bytes} of {total_bytes}, {eta} left",
            )?,
            (_, None) => bar(None, "{spinner} {bytes} read")?,
        };
        let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .utf8_passthru(true)
            .build(progress.wrap_read(bytes));
        let lines = Lines {
            reader: BufReader::with_capacity(1 << 16, Box::new(text)),
            name,
            number: 0,
            line: Vec::new(),
            is_typed,
            progress,
        };
        Ok((lines, hasher))
    }
}

/// A bar on stderr, drawn only if that is a terminal, and cleared when it is dropped.
fn bar(size: Option<u64>, template: &str) -> Result<ProgressBar> {
    let bar = size.map_or_else(ProgressBar::no_length, ProgressBar::new);
    Ok(bar.with_style(ProgressStyle::with_template(template)?))
}

/// The input of `hash` or `merkle`, read a line at a time.
pub struct Lines {
    reader: BufReader<Box<dyn Read>>,
    /// What messages call the input: its path, or "standard input".
    pub name: String,
    number: u64,
    line: Vec<u8>,
    /// Whether a person is typing the lines, and waits for each answer.
    pub is_typed: bool,
    pub progress: ProgressBar,
}

impl Lines {
    /// How many lines have been read, blank ones included.
    pub fn count(&self) -> u64 {
        self.number
    }

    /// Parses the next line that is not blank, or returns `None` at the end of the input. Errors
    /// name the line.
    pub fn next<T>(
        &mut self,
        parse: impl FnOnce(&InputLine<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        loop {
            self.line.clear();
            let mut reader = (&mut self.reader).take(LONGEST_LINE + 1);
            let size = reader
                .read_until(b'\n', &mut self.line)
                .with_context(|| format!("cannot read {}", self.name))?;
            if size == 0 {
                return Ok(None);
            }
            self.number += 1;
            let place = || format!("{}, line {}", self.name, self.number);
            if let Some(line) = split(&self.line).with_context(place)? {
                return parse(&line).with_context(place).map(Some);
            }
        }
    }
}

/// Splits a line into its fields. Returns `None` if the line is blank.
fn split(line: &[u8]) -> Result<Option<InputLine<'_>>> {
    ensure!(
        line.len() as u64 <= LONGEST_LINE,
        "it is longer than {LONGEST_LINE} bytes"
    );
    let line = str::from_utf8(line).map_err(|_| anyhow!("it is not UTF-8 text"))?;
    Ok(InputLine::parse(line)?)
}
