//! The flags that `mine` and `relay` share: where work comes from, whom it pays, and where found
//! blocks are kept.

use super::reload::CredentialFlags;
use super::state::StateArgs;
use super::words::SummaryRows;
use super::{addresses, tokens};
use anyhow::{Context, ensure};
use std::path::PathBuf;
use tip5_gpu::miner::{Node, Nodes};

#[derive(clap::Args)]
pub struct NodeArgs {
    /// A node's RPC port, or https://HOST or http://HOST:PORT for a relay; repeat it for failover
    #[arg(
        long,
        value_name = "HOST:PORT",
        value_delimiter = ',',
        default_value = "127.0.0.1:9799"
    )]
    node: Vec<Node>,
    /// The node's .cookie file, one for each node without http://, in order [default: ask the node]
    #[arg(long, value_name = "FILE", value_parser = crate::paths::parser())]
    cookie: Vec<PathBuf>,
    /// Pay this address, or those in @FILE, one a line. Sixteen mine an eighth faster than one
    /// [default: the node's or the relay's own]
    #[arg(long, short_alias = 'u', alias = "wallet", value_name = "ADDRESS")]
    address: Vec<String>,
    /// Skip proposals that pay fewer coins than this
    #[arg(long, value_name = "COINS", default_value_t = 0.0)]
    min_reward: f64,
    /// A relay's bearer token, or @FILE with one a line, which keeps them out of the process list
    #[arg(long)]
    token: Vec<String>,
    #[command(flatten)]
    state: StateArgs,
    /// Read options from a TOML file; flags win
    #[arg(long, value_name = "FILE", value_parser = crate::paths::parser())]
    config: Option<PathBuf>,
    /// Other miners' flag for a pool, which only gets an explanation
    #[arg(long, short = 'o', alias = "url", hide = true, value_parser = no_pool)]
    pool: Option<bool>,
    /// Deprecated: sets one of the miner's waits. Version 0.1.0 had this flag, so it still works
    #[arg(long, hide = true, value_name = "NAME=MS")]
    timer: Vec<String>,
}

/// The parser of `--pool`, which refuses every value with an explanation.
fn no_pool(_: &str) -> Result<bool, &'static str> {
    Err(
        "mining is solo, with no pool: give --node with the URL of a `tip5-gpu relay`, or run \
        your own node and leave this out",
    )
}

/// The library's settings that the flags ask for, and what the program needs besides.
pub struct NodeSetup {
    pub nodes: Nodes,
    pub state_dir: Option<PathBuf>,
    /// Rows for the start-up summary.
    pub summary: SummaryRows,
    /// The tokens and addresses, kept so that their files can be watched. The tokens are offered to
    /// each node that is reached by HTTP, and a relay demands one of them from each of its rigs.
    pub credentials: CredentialFlags,
}

/// Splits `ADDRESS.NAME` into the address and the rig's name. `@FILE` is not split, as a path has
/// dots of its own. Nor is an abbreviated address, which has three dots in a row.
fn split_worker(value: &str) -> (&str, Option<&str>) {
    match value.split_once('.') {
        Some((address, name)) if !value.starts_with('@') && !name.starts_with('.') => {
            (address, Some(name.trim()).filter(|it| !it.is_empty()))
        }
        _ => (value, None),
    }
}

impl NodeArgs {
    /// The rig's name from the first `--address ADDRESS.NAME`, which is the form that pools take.
    pub fn worker(&self) -> Option<String> {
        let mut names = self.address.iter().filter_map(|it| split_worker(it).1);
        names.next().map(str::to_owned)
    }

    /// Whom blocks pay if no address is given, for the start-up summary.
    fn default_payee(&self) -> &'static str {
        if self.node.iter().all(Node::is_http) {
            "the relay's address"
        } else if self.node.iter().any(Node::is_http) {
            "the node's wallet, or the relay's address while a relay's work is mined"
        } else {
            "the node's wallet, or its --mining-address"
        }
    }

    /// Reads the files that the flags name, and works out the settings and the start-up summary.
    pub fn plan(&self) -> anyhow::Result<NodeSetup> {
        let token_sources = self.token.iter().map(|value| tokens::read(value));
        let named = Vec::from_iter(self.address.iter().map(|it| split_worker(it).0));
        let credentials = CredentialFlags {
            tokens: token_sources.collect::<anyhow::Result<_>>()?,
            addresses: addresses::read(&named)?,
        };
        let addresses = addresses::merge(&credentials.addresses);
        let mut cookies = self.cookie.iter();
        let with_cookie = |node: &Node| match node.is_http() {
            true => node.clone(),
            false => cookies
                .next()
                .map_or(node.clone(), |file| node.clone().cookie(file)),
        };
        let mut nodes = Nodes::new(self.node.iter().map(with_cookie))
            .tokens(tokens::merge(&credentials.tokens))
            .min_reward(self.min_reward);
        ensure!(
            cookies.next().is_none(),
            "there are more --cookie files than nodes without http://; a relay needs none"
        );
        #[expect(deprecated, reason = "the flag is deprecated too")]
        for timer in &self.timer {
            let (name, time) = timer.split_once('=').context("--timer takes NAME=MS")?;
            nodes = nodes.timer(name, time.parse().context("bad --timer")?)?;
        }
        let mut summary: Vec<_> = self
            .node
            .iter()
            .map(|it| ("node", it.to_string()))
            .collect();
        if let [first, others @ ..] = &addresses[..] {
            summary.push(match others.len() {
                0 => ("rewards", first.to_string()),
                count => ("rewards", format!("{first} and {count} more")),
            });
            nodes = nodes.addresses(addresses);
        } else {
            summary.push(("rewards", self.default_payee().to_owned()));
            if self.node.iter().any(Node::is_https) {
                log::warn!("with no --address, blocks found for a relay pay that relay's operator");
            }
        }
        let lack = |error: &anyhow::Error| log::warn!("a crash could lose a block: {error}");
        let state_dir = self.state.to_write().inspect_err(lack).ok();
        if let Some(folder) = &state_dir {
            summary.push(("state", folder.display().to_string()));
            nodes = nodes.state_dir(folder);
        }
        Ok(NodeSetup {
            nodes,
            state_dir,
            summary,
            credentials,
        })
    }
}
