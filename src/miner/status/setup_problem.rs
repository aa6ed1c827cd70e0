//! The settings that a failure or a notice can point to.

/// A setting that must be changed, of a node or of the way that we reach it. Until then the node
/// gives no work, or mining is slower than it could be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetupProblem {
    /// A relay wants a [`token`](crate::miner::Node::token), and we gave none or a wrong one.
    Token,
    /// A tarpc node will not say where its cookie file is, so name that file with
    /// [`cookie`](crate::miner::Node::cookie).
    Cookie,
    /// A tarpc node is on another machine, and so is not asked where its cookie is. Run a relay
    /// beside that node, and mine for the relay.
    RemoteTarpc,
    /// A node needs an [`address`](crate::miner::Nodes::address) to pay. Without one, its JSON-RPC
    /// port gives no work at all, and its tarpc port gives no whole blocks, which are faster to
    /// mine.
    Address,
    /// A node was started without one of the JSON-RPC modules `node`, `chain` and `mining`.
    RpcModules,
    /// A node's build cannot write a template in JSON-RPC.
    RpcTemplates,
    /// A relay, or a JSON-RPC port, was named without `http://`.
    HttpPort,
    /// A relay's TLS certificate is not one that this system trusts for its name.
    Certificate,
    /// A source gave work that does not pay our address.
    WrongPayee,
    /// An address is not a generation address. Only for that kind can we check that the work of an
    /// open relay, or of a source at `https://`, pays us.
    AddressKind,
}
