//! The commands that deal with Neptune blocks: `mine`, `relay`, `blocks`, `forget` and `solve`.
//!
//! The library does the mining. A *rig* searches on this machine's devices, and a *relay* serves
//! work to other rigs. Either is a *miner* here, and `mine` and `relay` run one in the same way:
//!
//! - `nodes` turns the flags into the library's settings.
//! - `session` takes in the miner's events and the signals, and ends the run.
//! - `narrator` puts each event into words, which `journal` prints and `alerts` sends out.
//! - `attendant` holds those together, starts the status `api`, and runs the main loop.

mod addresses;
mod advice;
mod alerts;
mod api;
mod attendant;
pub mod blocks;
pub mod config;
mod connections;
mod display;
mod estimate;
mod figures;
pub mod forget;
mod gate;
mod http;
mod journal;
mod keys;
mod log_file;
mod log_line;
mod memory;
pub mod mine;
mod miner;
mod narrator;
mod nodes;
mod outputs;
mod pages;
pub mod relay;
mod reload;
pub mod screen;
mod sensors;
mod session;
pub mod solve;
mod state;
mod table;
mod text_file;
mod tokens;
mod watched;
mod words;
