//! `blocks`: the history of found blocks, and the accounts that follow from it.

pub mod accounts;
mod listing;
mod spreadsheet;

use super::state::MinersStateArgs;
use anyhow::ensure;
use serde_json::json;
use std::io::{Write, stdout};
use std::time::SystemTime;
use tip5_gpu::miner::FoundBlock;

/// In milliseconds.
const DAY: u64 = 86_400_000;

#[derive(clap::Args)]
pub struct BlocksArgs {
    #[command(flatten)]
    state: MinersStateArgs,
    /// Only blocks of this day or later, in UTC
    #[arg(long, visible_alias = "since", value_name = "YYYY-MM-DD", value_parser = start_of_day)]
    from: Option<u64>,
    /// Only blocks of this day or earlier, in UTC
    #[arg(long, visible_alias = "until", value_name = "YYYY-MM-DD", value_parser = start_of_day)]
    to: Option<u64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Print a row for each block, for a spreadsheet
    #[arg(long, conflicts_with = "json")]
    csv: bool,
}

/// Parses a date, and returns its midnight in UTC as milliseconds since 1970. The year must come
/// first, as 01/02/2026 means different days in different countries.
fn start_of_day(text: &str) -> Result<u64, &'static str> {
    let date = text.trim().replace(['/', '.'], "-");
    let midnight = humantime::parse_rfc3339(&format!("{date}T00:00:00Z")).ok();
    let since_1970 = midnight.and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok());
    let since_1970 = since_1970.ok_or("write the year, the month and the day, as in 2026-12-31")?;
    Ok(since_1970.as_millis() as u64)
}

pub fn run(args: BlocksArgs) -> anyhow::Result<()> {
    let span = args.from.unwrap_or(0)..=args.to.map_or(u64::MAX, |day| day + DAY - 1);
    ensure!(!span.is_empty(), "--from is later than --to");
    let folder = args.state.folder()?;
    let mut blocks = FoundBlock::all(&folder)?;
    let recorded = blocks.len();
    blocks.retain(|block| span.contains(&block.time));

    let mut out = stdout().lock();
    if args.csv {
        return spreadsheet::write(&blocks, out);
    }
    if args.json {
        let listed = Vec::from_iter(blocks.iter().map(accounts::object));
        let totals = accounts::by_network(&blocks);
        let all = json!({"blocks": listed, "earned": accounts::earned(&totals), "totals": totals});
        return Ok(writeln!(out, "{all}")?);
    }
    if recorded == 0 {
        writeln!(out, "no block is recorded in {}", folder.display())?;
    } else if blocks.is_empty() {
        writeln!(
            out,
            "none of the {recorded} recorded blocks is from those days"
        )?;
    }
    Ok(listing::write(&blocks, out)?)
}
