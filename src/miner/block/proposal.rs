//! A block that a source offers, and the edits that we may make to it.

use super::stamper::Stamper;
use crate::neptune::Template;
use crate::neptune::network::Network;
use crate::{Digest, Element, Params};
use serde_json::value::RawValue;
use std::sync::Arc;
use std::time::Instant;

/// What goes back to a source beside the proof of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// The name of a block that one node keeps until it restarts.
    Id,
    /// A whole block, for any node's tarpc port.
    Tarpc,
    /// A whole block, for any node's JSON-RPC port.
    JsonRpc,
    /// A relay's name for a block, which any relay that has served that block knows.
    Ticket,
    /// Nothing goes back.
    Demo,
}

impl Form {
    pub(crate) fn is_whole(self) -> bool {
        matches!(self, Self::Tarpc | Self::JsonRpc)
    }
}

/// Who offered a proposal, and for which place on which chain.
#[derive(Clone)]
pub(crate) struct Origin {
    /// The name of the source. The demo has none.
    pub(crate) source: Option<String>,
    pub(crate) network: Network,
    pub(crate) height: u64,
}

/// A block that lacks its proof of work, as its source gave it.
#[derive(Clone)]
pub(crate) struct Proposal {
    /// Names it in a relay's tickets and files. See [`content_id`].
    pub(crate) id: Digest,
    pub(crate) origin: Origin,
    pub(crate) template: Template,
    pub(crate) form: Form,
    /// The block in that form, as JSON. It is `None` while a relay has it only on disk.
    pub(crate) body: Option<Arc<RawValue>>,
    /// The length of the body, wherever that is.
    pub(crate) bytes: u64,
    pub(crate) edits: AllowedEdits,
    /// Why blocks from it may be worthless.
    pub(crate) doubt: Option<Arc<str>>,
    /// It is known only for a node that may have another clock than ours.
    pub(crate) node_clock: Option<NodeClock>,
    /// The relays that it has passed through, by the number that each drew when it started.
    pub(crate) via: Vec<u32>,
}

/// What we may change in a proposal. Each change makes another puzzle that shares the first
/// permutations with the rest, so that searching many together is faster.
#[derive(Clone)]
pub(crate) enum AllowedEdits {
    /// Nothing, which is normal for its kind of source.
    None,
    /// Nothing, because the node will not name the address that it pays.
    UnknownAddress,
    /// Nothing, although it is a whole block. This says why.
    Forbidden(String),
    /// Its timestamp, and the address that it pays.
    Headers(Box<Stamper>),
    /// We may pick one of the headers that a relay made. There is one or more.
    Relayed(Vec<RelayedHeader>),
}

/// What a rig knows of a header that a relay made.
#[derive(Clone)]
pub(crate) struct RelayedHeader {
    /// What goes back to the relay with a solution.
    pub(crate) ticket: Box<RawValue>,
    /// These two take the place of the template's.
    pub(crate) pow_path: [Digest; 3],
    pub(crate) threshold: Digest,
    pub(crate) timestamp: Option<u64>,
    /// The address that it pays, abbreviated.
    pub(crate) address: Option<String>,
}

/// A time that a node's clock has reached, or was within a minute of.
#[derive(Clone, Copy)]
pub(crate) struct NodeClock {
    /// Milliseconds since 1970.
    pub(crate) shown: u64,
    pub(crate) shown_at: Instant,
}

impl NodeClock {
    /// The time that was shown, plus the time that has passed since.
    pub(crate) fn now(self) -> u64 {
        let elapsed = self.shown_at.elapsed().as_millis() as u64;
        self.shown.saturating_add(elapsed)
    }
}

/// The doubt that a sign of new rules casts.
pub(crate) fn rules_may_have_changed(sign: &str) -> Arc<str> {
    format!("the network's rules may have changed, so look for a newer miner: {sign}").into()
}

impl Proposal {
    pub(crate) fn new(
        origin: Origin,
        template: Template,
        form: Form,
        body: Box<RawValue>,
        edits: AllowedEdits,
    ) -> Self {
        let doubt = match &edits {
            AllowedEdits::Forbidden(cause) => Some(rules_may_have_changed(cause)),
            _ => None,
        };
        Self {
            id: content_id(&origin, &template, form, &body, &edits),
            origin,
            template,
            form,
            bytes: body.get().len() as u64,
            body: Some(body.into()),
            edits,
            doubt,
            node_clock: None,
            via: Vec::new(),
        }
    }

    pub(crate) fn parent(&self) -> Digest {
        self.template.parent()
    }

    pub(crate) fn stamper(&self) -> Option<&Stamper> {
        match &self.edits {
            AllowedEdits::Headers(stamper) => Some(stamper),
            _ => None,
        }
    }

    /// Its stamper if an open relay may write its members' addresses with that, and else why not.
    pub(crate) fn stamper_for_members(&self) -> Result<&Stamper, &'static str> {
        match self.stamper() {
            None => Err("its source gives no whole block whose header we can write"),
            Some(stamper) if stamper.has_unknown_lock_script => {
                Err("the node writes addresses by other rules than ours, so look for a newer relay")
            }
            Some(stamper) if stamper.valid.is_empty() => {
                Err("by our rules no timestamp is valid for the node's block")
            }
            Some(stamper) => Ok(stamper),
        }
    }

    pub(crate) fn without_body(&self) -> Self {
        Self {
            body: None,
            ..self.clone()
        }
    }
}

/// Hashes everything that decides which block a ticket stands for, and where that block can go.
///
/// So relays that share a state folder write the same file only for the same content. Relays that
/// offer the same whole block to the same addresses give it the same id, whichever node they have
/// it from, and so honour each other's tickets.
fn content_id(
    origin: &Origin,
    template: &Template,
    form: Form,
    body: &RawValue,
    edits: &AllowedEdits,
) -> Digest {
    let mut content = vec![Element::new(form as u64)];
    content.extend(template.commitments().flat_map(|digest| digest.0));
    // The template commits to all of a whole block. A name means something only to its source.
    if !form.is_whole() {
        content.extend(text_hash(origin.source.as_deref().unwrap_or_default()).0);
        content.extend(text_hash(body.get()).0);
    }
    // One element of a digest is enough to tell apart the few that one operator can have.
    match edits {
        AllowedEdits::Headers(stamper) => {
            content.extend(stamper.payees.iter().map(|payee| payee.leaf.0[0]));
        }
        AllowedEdits::Relayed(headers) => {
            let digests = headers.iter().flat_map(|header| header.pow_path);
            content.extend(digests.map(|digest| digest.0[0]));
        }
        _ => {}
    }
    Params::NEPTUNE.hash_varlen(&content)
}

/// Hashes a text's bytes. An element takes seven, and so stays below the modulus.
pub(crate) fn text_hash(text: &str) -> Digest {
    let number = |bytes: &[u8]| {
        bytes
            .iter()
            .fold(0, |sum, &byte| sum << 8 | u64::from(byte))
    };
    let elements = text.as_bytes().chunks(7).map(number).map(Element::new);
    Params::NEPTUNE.hash_varlen(&Vec::from_iter(elements))
}
