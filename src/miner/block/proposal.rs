//! A block that a source offers, and the edits that we may make to it.

use super::stamper::Stamper;
use crate::neptune::Template;
use crate::neptune::network::Network;
use crate::{Digest, Element, Params};
use serde_json::value::RawValue;
use std::sync::Arc;
use std::time::Instant;

/// The form in which a found block goes back to a source, beside its proof of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// The id of a block that the node keeps. Only that node knows the id, and only until it
    /// restarts.
    Id,
    /// A whole block, for any node's tarpc port.
    Tarpc,
    /// A whole block, for any node's JSON-RPC port.
    JsonRpc,
    /// A ticket: a relay's name for a block. Any relay that has served that block knows it.
    Ticket,
    /// Nothing goes back, as the block is the demo's.
    Demo,
}

impl Form {
    /// Whether this form is the block itself, and not a name for it.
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
    /// Names the proposal in a relay's tickets and files. See [`content_id`].
    pub(crate) id: Digest,
    pub(crate) origin: Origin,
    pub(crate) template: Template,
    pub(crate) form: Form,
    /// The JSON of the whole block, its id or its ticket, as `form` says. It is `None` while a
    /// relay has this text only on disk.
    pub(crate) body: Option<Arc<RawValue>>,
    /// The length of `body`, even while that is only on disk.
    pub(crate) bytes: u64,
    pub(crate) edits: AllowedEdits,
    /// A sign that the network's rules have changed, so that blocks of this proposal may be
    /// worthless.
    pub(crate) doubt: Option<Arc<str>>,
    /// The node's time. It is set only for a node that may have another clock than ours.
    pub(crate) node_clock: Option<NodeClock>,
    /// The relays that the proposal has passed through, by the random number that each drew when it
    /// started. A relay knows its own work by this.
    pub(crate) via: Vec<u32>,
}

/// What we may change in a proposal. Each change makes another puzzle that shares the first
/// permutations with the rest, so that searching many together is faster.
#[derive(Clone)]
pub(crate) enum AllowedEdits {
    /// Nothing, which is normal for its kind of source.
    None,
    /// Nothing. The node will not name the address that it pays, so we cannot ask it for a whole
    /// block.
    UnknownAddress,
    /// Nothing, although the proposal is a whole block. The text says why.
    Forbidden(String),
    /// Its timestamp, and the address that it pays.
    Headers(Box<Stamper>),
    /// We may pick one of the headers that a relay made. The list is never empty.
    Relayed(Vec<RelayedHeader>),
}

/// What a rig knows of a header that a relay made.
#[derive(Clone)]
pub(crate) struct RelayedHeader {
    /// What goes back to the relay with a solution.
    pub(crate) ticket: Box<RawValue>,
    /// Takes the place of the template's path.
    pub(crate) pow_path: [Digest; 3],
    /// Takes the place of the template's threshold.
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

/// The text of a *doubt*: a warning that our blocks may be worthless. `sign` says what suggests
/// that the network's rules have changed.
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

    /// The stamper with which an open relay writes its members' addresses into this proposal. The
    /// error says why it must not write them.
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

/// A proposal's id: the hash of everything that decides which block a ticket stands for, and where
/// that block can be sent.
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
    // The template commits to all of a whole block. But an id or a ticket means something only to
    // its source, so both the source and that text are hashed too.
    if !form.is_whole() {
        content.extend(text_hash(origin.source.as_deref().unwrap_or_default()).0);
        content.extend(text_hash(body.get()).0);
    }
    // One operator has few addresses and headers, so one element of each digest tells them apart.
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

/// Hashes a text's bytes. Seven bytes go into each element, which so stays below the modulus.
pub(crate) fn text_hash(text: &str) -> Digest {
    let number = |bytes: &[u8]| {
        bytes
            .iter()
            .fold(0, |sum, &byte| sum << 8 | u64::from(byte))
    };
    let elements = text.as_bytes().chunks(7).map(number).map(Element::new);
    Params::NEPTUNE.hash_varlen(&Vec::from_iter(elements))
}
