//! The blocks and their totals, as text.

use super::accounts::{self, NetworkAccounts, Sums};
use crate::mining::words::{fate, pay, plain, time};
use std::io::{self, Write};
use tip5_gpu::miner::FoundBlock;

const NODES_ADDRESS: &str = "the node's address";

pub fn write(blocks: &[FoundBlock], mut out: impl Write) -> io::Result<()> {
    for block in blocks {
        writeln!(out, "{}\n    {}", plain(&line(block)), block.hash)?;
    }
    for (network, accounts) in accounts::by_network(blocks) {
        writeln!(out)?;
        for line in totals(&network, &accounts) {
            writeln!(out, "{}", plain(&line))?;
        }
    }
    Ok(())
}

fn line(block: &FoundBlock) -> String {
    let reason = block
        .reason
        .as_ref()
        .map_or(String::new(), |it| format!(" ({it})"));
    let composing = block
        .composer_reward
        .map_or(String::new(), |it| format!(" and {it:.4} for composing"));
    let rig = block
        .rig
        .as_ref()
        .map_or(String::new(), |it| format!(", by {it}"));
    format!(
        "{} block {} {}{reason}: {:.4} coins to {}{composing}{rig}, on {}",
        time(block.time),
        block.height,
        fate(block.fate),
        block.reward,
        block.address.as_deref().unwrap_or(NODES_ADDRESS),
        block.network(),
    )
}

fn totals(network: &str, accounts: &NetworkAccounts) -> Vec<String> {
    let all = &accounts.all;
    let mut lines = vec![format!(
        "earned on {network}: {:.4} coins",
        all.guessed + all.composed
    )];
    if all.composed > 0.0 {
        lines.push(format!(
            "  {:.4} for guessing, and {:.4} for composing",
            all.guessed, all.composed
        ));
    }
    for (rig, sums) in &accounts.by_rig {
        let rig = if rig.is_empty() { "with no name" } else { rig };
        lines.push(format!("  by rig {rig}: {}", summary(sums)));
    }
    for (address, sums) in &accounts.by_address {
        let address = if address.is_empty() {
            NODES_ADDRESS
        } else {
            address
        };
        lines.push(format!("  to {address}: {}", summary(sums)));
    }
    for release in accounts.releases.values() {
        lines.push(format!(
            "  locked until {}: {:.4} coins",
            release.until, release.coins
        ));
    }
    lines
}

fn summary(sums: &Sums) -> String {
    let composed = Some(sums.composed).filter(|it| *it > 0.0);
    let noun = if sums.blocks == 1 { "block" } else { "blocks" };
    format!("{} {noun}, {}", sums.blocks, pay(sums.guessed, composed))
}
