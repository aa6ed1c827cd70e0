//! `solve`, `mine` and `relay`, run as a user runs them.

#![cfg(all(unix, feature = "cli"))]

mod accounts;
mod addresses;
mod alerts;
mod blocks;
mod chained;
mod commands;
mod disks;
mod farm;
mod files;
mod habits;
mod health;
#[cfg(target_os = "linux")]
mod hiveos;
mod jsonrpc;
mod keys;
mod measure;
mod nodes;
mod open;
mod process;
mod program;
mod proofs;
mod real_node;
mod relay;
mod releases;
mod speed;
mod store;
mod verdict;

use test_support::script;
