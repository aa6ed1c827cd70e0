//! Advice for a node or a relay that is set up wrongly. The library knows no flags, so it only
//! names the problem, and this file says what to type.

use tip5_gpu::miner::SetupProblem;

/// What to type to mend a problem.
pub fn advice(problem: SetupProblem) -> Option<&'static str> {
    Some(match problem {
        SetupProblem::Token => "give the right one with --token",
        SetupProblem::Cookie => "name its .cookie file with --cookie",
        SetupProblem::RemoteTarpc => "run `tip5-gpu relay` there and use http://",
        SetupProblem::HttpPort => "put http:// before its name",
        SetupProblem::Address => "give one with --address",
        SetupProblem::RpcModules => "start the node with --rpc-modules node,chain,mining,archival",
        SetupProblem::RpcTemplates => {
            "use its --rpc-port (leave out --node), or run `tip5-gpu relay` beside it, or build \
             it with --features serde_json/arbitrary_precision"
        }
        SetupProblem::Certificate => {
            "check the relay's name, this machine's clock, and that the system's certificates are \
             installed"
        }
        SetupProblem::WrongPayee => {
            "the relay cheats, unless the network's rules have changed; use another relay"
        }
        SetupProblem::AddressKind => "get one with `neptune-cli next-receiving-address`",
        _ => return None,
    })
}
