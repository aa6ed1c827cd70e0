//! The flags for watching `mine` or `relay`.

use super::alerts::AlertArgs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Serve a dashboard, /status, /metrics and /healthz here. A port alone means 127.0.0.1
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub api: Option<SocketAddr>,
    /// Print a JSON object for each event
    #[arg(long)]
    pub json: bool,
    /// Also append every line to this file
    #[arg(long, value_name = "FILE", value_parser = crate::paths::parser())]
    pub log_file: Option<PathBuf>,
    #[command(flatten)]
    pub alerts: AlertArgs,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    if let Ok(port) = text.parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    text.parse()
        .map_err(|_| "expected a port, or an address such as 0.0.0.0:9788")
}
