//! Carries a JSON-RPC request and its reply.

use crate::miner::node::{Answer, Failure, MAX_REPLY, Node, SetupProblem};
use std::time::Duration;

pub(crate) trait Transport: Send {
    /// The text of the reply to one request. `method` is only for a failure's message.
    fn exchange(&self, method: &str, request: String, timeout: Duration) -> Answer<String>;
}

pub(crate) struct Http {
    agent: ureq::Agent,
    node: Node,
}

impl Http {
    pub(crate) fn new(node: &Node) -> Self {
        // A relay is on the local network, and the token is for it alone.
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        Self {
            agent: config.http_status_as_error(false).build().new_agent(),
            node: node.clone(),
        }
    }
}

impl Transport for Http {
    fn exchange(&self, method: &str, request: String, timeout: Duration) -> Answer<String> {
        let failed = |error| match error {
            ureq::Error::Timeout(_) => Failure::silent(method, timeout),
            ureq::Error::BodyExceedsLimit(_) => Failure::too_long(method),
            ureq::Error::Protocol(error) => Failure::garbage(method, error),
            error => Failure::passing(format!("cannot connect: {error}")),
        };
        let mut post = self.agent.post(&self.node.place);
        post = post.content_type("application/json");
        if let Some(token) = &self.node.token {
            post = post.header("authorization", format!("Bearer {token}"));
        }
        let post = post.config().timeout_global(Some(timeout)).build();
        let mut response = post.send(request).map_err(failed)?;
        match response.status().as_u16() {
            200 => {}
            401 => {
                let cause = match self.node.token {
                    Some(_) => "it says that the token is wrong",
                    None => "it needs the relay's token",
                };
                return Err(Failure::setup(SetupProblem::Token, cause));
            }
            _ => return Err(Failure::garbage(method, response.status())),
        }
        let body = response.body_mut().with_config().limit(MAX_REPLY);
        body.read_to_string().map_err(failed)
    }
}
