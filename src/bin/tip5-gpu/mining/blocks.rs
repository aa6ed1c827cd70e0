//! `blocks`: the history of found blocks.

use super::journal::plain;
use super::state::StateArgs;
use serde_json::json;
use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::time::{Duration, SystemTime};
use tip5_gpu::miner::{Fate, FoundBlock};

/// The last millisecond that RFC 3339 can write.
const END_OF_TIME: u64 = 253_402_300_799_999;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    state: StateArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

fn time(block: &FoundBlock) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(block.time.min(END_OF_TIME));
    humantime::format_rfc3339_seconds(time).to_string()
}

fn fate(block: &FoundBlock) -> String {
    (block.fate).map_or("pending".to_owned(), |fate| {
        format!("{fate:?}").to_lowercase()
    })
}

pub fn object(block: &FoundBlock) -> serde_json::Value {
    let mut object = json!({
        "time": time(block), "network": block.network(), "height": block.height,
        "hash": block.hash, "reward": block.reward, "address": block.address,
        "rig": block.rig, "fate": fate(block), "reason": block.reason,
    });
    if let Some(digest) = block.proof {
        object["proof"] = json!(digest);
    }
    object
}

/// The coins of the accepted blocks on each network. Test coins are not added to real ones.
pub fn earnings(blocks: &[FoundBlock]) -> BTreeMap<String, f64> {
    let mut earned = BTreeMap::new();
    for block in blocks {
        let is_paid = block.fate == Some(Fate::Accepted);
        *earned.entry(block.network()).or_default() += if is_paid { block.reward } else { 0.0 };
    }
    earned
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let folder = args.state.required()?;
    let (blocks, mut out) = (FoundBlock::all(&folder)?, stdout().lock());
    if args.json {
        let listed: Vec<_> = blocks.iter().map(object).collect();
        writeln!(
            out,
            "{}",
            json!({"blocks": listed, "earned": earnings(&blocks)})
        )?;
        return Ok(());
    }
    if blocks.is_empty() {
        writeln!(out, "no block is recorded in {}", folder.display())?;
    }
    for block in &blocks {
        let (time, height, fate, reward) = (time(block), block.height, fate(block), block.reward);
        let reason = (block.reason.as_ref()).map_or(String::new(), |it| format!(" ({it})"));
        let rig = (block.rig.as_ref()).map_or(String::new(), |it| format!(", by {it}"));
        let address = block.address.as_deref().unwrap_or("the node's address");
        let line =
            format!("{time} block {height} {fate}{reason}: {reward:.4} coins to {address}{rig}");
        writeln!(out, "{}\n    {}", plain(&line), block.hash)?;
    }
    for (network, coins) in earnings(&blocks) {
        writeln!(out, "earned on {network}: {coins:.4} coins")?;
    }
    Ok(())
}
