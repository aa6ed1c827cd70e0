//! `solve`: the proof of work for one puzzle in a file.

use super::text_file::read_text;
use anyhow::{Context, ensure};
use std::io::Write;
use std::num::NonZeroU128;
use std::path::PathBuf;
use tip5_gpu::flags::DeviceArgs;
use tip5_gpu::neptune::Template;
use tip5_gpu::{Digest, SearchOptions, Wait};

/// The greatest difficulty that is tried. A search has only 2^64 guesses, and cannot be expected to
/// meet much more.
const MAX_DIFFICULTY: f64 = 1e19;

#[derive(clap::Args)]
pub struct SolveArgs {
    /// Solve at this difficulty, such as 6000, 1e9 or 19.5T, not the puzzle's own
    #[arg(long, value_name = "D", value_parser = difficulty)]
    difficulty: Option<NonZeroU128>,
    /// A puzzle from the node's tarpc port, or its reply to mining_getBlockTemplate
    #[arg(value_parser = crate::paths::parser())]
    file: PathBuf,
}

/// Parses a difficulty exactly, with no floating point: `1000000`, `1_000_000`, `1e6`, `2.5e6`, or
/// `2.5M` as the log writes it.
pub fn difficulty(text: &str) -> Result<NonZeroU128, &'static str> {
    let exact = || {
        let text = text.trim().replace('_', "").to_lowercase();
        let prefixes = [('k', "3"), ('m', "6"), ('g', "9"), ('t', "12"), ('p', "15")];
        let with_prefix =
            |(letter, exponent)| Some((text.strip_suffix(letter)?.trim_end(), exponent));
        let parts = prefixes
            .into_iter()
            .find_map(with_prefix)
            .or(text.split_once('e'));
        let (number, exponent) = parts.unwrap_or((&text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let exponent: u32 = exponent.parse().ok()?;
        // Each digit after the point uses up one power of ten.
        let zeros = exponent.checked_sub(fraction.len().try_into().ok()?)?;
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        NonZeroU128::new(digits.checked_mul(10u128.checked_pow(zeros)?)?)
    };
    exact().ok_or(
        "a difficulty is a whole number of guesses, from 1 to 1e19, such as 6000, 1e9 or 19.5T",
    )
}

pub fn run(args: SolveArgs, devices: &DeviceArgs) -> anyhow::Result<()> {
    let mut template = Template::from_json(&read_text(&args.file, 64)?)
        .with_context(|| format!("{} is not a puzzle", args.file.display()))?;
    if let Some(difficulty) = args.difficulty {
        template = template.with_difficulty(difficulty);
    }
    let difficulty = template.difficulty();
    ensure!(
        difficulty <= MAX_DIFFICULTY,
        "a difficulty of {difficulty:.1e} is out of reach: the limit is {MAX_DIFFICULTY:e}"
    );
    let puzzle = template.puzzle(Digest::ZERO);
    let mut search = devices
        .open()?
        .search(&puzzle, template.threshold(), SearchOptions::new())?;
    let hit = loop {
        let batch = search.next().wait()?.context("no guess solves it")?;
        if let Some(hit) = batch.hits.into_iter().next() {
            break hit;
        }
    };
    let pow = serde_json::to_string(&template.pow(Digest::ZERO, hit.nonce))?;
    let hash = hit.hash;
    writeln!(
        std::io::stdout(),
        r#"{{"pow":{pow},"block_hash":"{hash}"}}"#
    )?;
    Ok(())
}
