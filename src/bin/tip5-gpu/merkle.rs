//! `merkle`: prints the Merkle root of a file of digests, one a line.

use crate::lines::InputArgs;
use anyhow::{Result, bail, ensure};
use std::io::{Write, stdout};
use tip5_gpu::flags::DeviceArgs;
use tip5_gpu::{Digest, InputLine, Wait};

/// The most leaves that are held at once, which take 10 MiB. Each run of this many is replaced by
/// the root of its subtree.
const SUBTREE: usize = 1 << 18;

#[derive(clap::Args)]
pub struct MerkleArgs {
    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: MerkleArgs, flags: &DeviceArgs) -> Result<()> {
    let (mut lines, hasher) = args.input.open(flags)?;
    let mut leaves = Vec::new();
    let mut roots = Vec::new();
    while let Some(leaf) = lines.next(leaf)? {
        leaves.push(leaf);
        if leaves.len() == SUBTREE {
            roots.push(hasher.merkle_root(&leaves).wait()?);
            leaves.clear();
        }
    }
    let count = roots.len() as u64 * SUBTREE as u64 + leaves.len() as u64;
    ensure!(
        count.is_power_of_two(),
        "{} ends at line {} with {count} leaves, and a Merkle tree takes a power of two",
        lines.name,
        lines.count(),
    );
    let top = if roots.is_empty() { leaves } else { roots };
    let root = hasher.merkle_root(&top).wait()?;
    lines.progress.finish_and_clear();
    Ok(writeln!(stdout(), "{root}")?)
}

fn leaf(line: &InputLine<'_>) -> Result<Digest> {
    match line.fields() {
        [digest] => Ok(digest.parse()?),
        fields => bail!("expected one hex digest, not {} fields", fields.len()),
    }
}
