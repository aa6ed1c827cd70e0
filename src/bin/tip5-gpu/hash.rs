//! `hash`: hashes each line of the input, and prints a line for each. It works in batches, so the
//! input can be of any length.

use crate::lines::{InputArgs, Lines};
use anyhow::{Context, Result, bail};
use std::fmt::Display;
use std::io::{BufWriter, ErrorKind, Write, stdout};
use tip5_gpu::flags::DeviceArgs;
use tip5_gpu::{Digest, Element, InputLine, Wait};

/// A batch ends when it has this many elements, which take 8 MiB, or `BATCH_LINES` lines.
const BATCH_ELEMENTS: usize = 1 << 20;
const BATCH_LINES: usize = 1 << 16;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    /// Any number of decimal elements, or `[]` for none, to a hex digest
    Varlen,
    /// Ten decimal elements, or two hex digests, to a hex digest
    Pair,
    /// Sixteen decimal elements to sixteen more
    Permute,
}

#[derive(clap::Args)]
pub struct HashArgs {
    /// What each line holds
    #[arg(long, default_value = "varlen", ignore_case = true)]
    mode: Mode,
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: HashArgs, flags: &DeviceArgs) -> Result<()> {
    let (lines, hasher) = args.input.open(flags)?;
    let outcome = match args.mode {
        Mode::Varlen => stream(lines, elements, |batch| {
            hasher.hash_varlen_many(batch).wait()
        }),
        Mode::Pair => stream(lines, pair, |batch| hasher.hash_pair_many(batch).wait()),
        Mode::Permute => stream(lines, exactly::<16>, |batch| {
            let text = |state: [Element; 16]| state.map(|lane| lane.to_string()).join(" ");
            let states = hasher.permute_many(batch).wait()?;
            Ok(states.into_iter().map(text).collect())
        }),
    };
    // A reader that has seen enough, such as `head`, is no failure.
    let is_closed = |error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe;
    match outcome {
        Err(error) if error.downcast_ref().is_some_and(is_closed) => Ok(()),
        other => other,
    }
}

/// Prints a line for each input. The lines before a bad one are printed before it is reported.
fn stream<T, R: Display>(
    mut lines: Lines,
    parse: fn(&InputLine<'_>) -> Result<T>,
    hash: impl Fn(&[T]) -> tip5_gpu::Result<Vec<R>>,
) -> Result<()> {
    let most_lines = if lines.is_typed { 1 } else { BATCH_LINES };
    loop {
        let mut batch = Vec::new();
        let mut size = 0;
        // An error waits in `has_more` until the lines before it have been printed.
        let has_more = loop {
            match lines.next(|line| Ok((parse(line)?, line.fields().len()))) {
                Ok(Some((input, fields))) => {
                    batch.push(input);
                    size += fields;
                }
                Ok(None) => break Ok(false),
                Err(error) => break Err(error),
            }
            if batch.len() >= most_lines || size >= BATCH_ELEMENTS {
                break Ok(true);
            }
        };
        let results = hash(&batch)?;
        let print = || {
            let mut out = BufWriter::with_capacity(1 << 16, stdout().lock());
            for result in &results {
                writeln!(out, "{result}")?;
            }
            out.flush()
        };
        lines
            .progress
            .suspend(print)
            .context("cannot write the results")?;
        if !has_more? {
            return Ok(());
        }
    }
}

fn elements(line: &InputLine<'_>) -> Result<Vec<Element>> {
    Ok(line.elements()?)
}

fn exactly<const N: usize>(line: &InputLine<'_>) -> Result<[Element; N]> {
    match line.elements()?.try_into() {
        Ok(array) => Ok(array),
        Err(_) => bail!("this mode takes {N} elements, not {}", line.fields().len()),
    }
}

fn pair(line: &InputLine<'_>) -> Result<[Digest; 2]> {
    // No element has over 20 digits, so two fields of which one is longer are meant as hex digests.
    if let [left, right] = line.fields()
        && left.len().max(right.len()) > 20
    {
        return Ok([left.parse()?, right.parse()?]);
    }
    let lanes = exactly::<10>(line)?;
    Ok([0, 5].map(|first| Digest(std::array::from_fn(|lane| lanes[first + lane]))))
}
