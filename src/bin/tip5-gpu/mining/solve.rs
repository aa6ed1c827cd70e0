//! `solve`: the proof of work for one puzzle in a file.

use crate::device::DeviceArgs;
use anyhow::{Context, ensure};
use std::io::Write;
use std::num::NonZeroU128;
use std::path::PathBuf;
use tip5_gpu::neptune::Template;
use tip5_gpu::{Digest, SearchOptions, Wait};

/// More than a search of 2^64 guesses can be expected to meet.
const MAX_DIFFICULTY: f64 = 1e19;

#[derive(clap::Args)]
pub struct Args {
    /// Solve at this difficulty, not the puzzle's own
    #[arg(long, value_name = "D")]
    difficulty: Option<NonZeroU128>,
    /// A puzzle from the node's tarpc port, or its reply to mining_getBlockTemplate
    file: PathBuf,
}

pub fn run(args: Args, devices: &DeviceArgs) -> anyhow::Result<()> {
    let mut template = Template::from_json(&super::read_text(&args.file, 64)?)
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
    let mut search =
        (devices.open()?).search(&puzzle, template.threshold(), SearchOptions::new())?;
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
