//! Converts between a variant, which is a block under one header, and the small *ticket* that names
//! it to a rig. The rig sends the ticket back with each share or block.

use crate::miner::block::{Edit, Proposal, Variant};
use crate::miner::protocol::RelayTicket;
use crate::neptune::header::HEADERS_AT_ONCE;
use std::sync::Arc;

/// How far the clock may have been set back since a ticket was stamped. A node allows a minute.
const CLOCK_SLACK_MS: u64 = 30_000;

pub(super) fn ticket_for(variant: &Variant) -> RelayTicket {
    let mut ticket = RelayTicket {
        proposal: variant.proposal.id,
        ..RelayTicket::default()
    };
    match variant.edit {
        Edit::None => {}
        Edit::Header { timestamp, payee } => {
            ticket.timestamp = Some(timestamp);
            ticket.payee = Some(payee);
        }
        Edit::Member { timestamp, guesser } => {
            ticket = RelayTicket::of_member(ticket.proposal, timestamp, guesser, guesser.hash());
        }
        Edit::Relayed(index) => ticket.variant = Some(index),
    }
    ticket
}

/// The variant that a ticket names, or `None` if we cannot have given that ticket by `now`, in
/// milliseconds since 1970. Only an open relay pays an address that the ticket itself holds.
pub(super) fn variant_for(
    ticket: &RelayTicket,
    proposal: &Arc<Proposal>,
    now: u64,
    is_open: bool,
) -> Option<Variant> {
    let edit = match (ticket.variant, ticket.timestamp) {
        (Some(index), _) => Edit::Relayed(index),
        (None, None) => Edit::None,
        (None, Some(timestamp)) => {
            let stamper = proposal.stamper()?;
            let guesser = ticket.guesser.filter(|_| is_open);
            let given = match guesser {
                Some(_) => stamper.member_timestamps(now + CLOCK_SLACK_MS, HEADERS_AT_ONCE),
                None => stamper.timestamps(now + CLOCK_SLACK_MS, HEADERS_AT_ONCE),
            };
            // A later stamp would be an easier puzzle.
            if timestamp > *given.end() {
                return None;
            }
            match guesser {
                Some(guesser) => Edit::Member { timestamp, guesser },
                None => {
                    let payee = ticket.payee.unwrap_or(stamper.payees.first()?.leaf);
                    Edit::Header { timestamp, payee }
                }
            }
        }
    };
    proposal.apply(edit)
}
