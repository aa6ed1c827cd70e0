//! The pure function from a farm's state to a verdict. Each `of_…` function gives the reasons that
//! come from one part of that state.

use super::state::{Crew, FarmState, RigCondition};
use crate::miner::VerdictLevel::{Degraded, NotEarning};
use crate::miner::policy::{SourceCondition, SourceFault, Standing, Trouble};
use crate::miner::{Card, Waiting};
use crate::miner::{Reason, ReasonKind, Verdict};
use std::time::Duration;

pub(crate) fn judge(state: &FarmState) -> Verdict {
    let standing = &state.standing;
    let mut reasons = Vec::new();
    for source in &standing.sources {
        reasons.extend(of_source(source, standing));
    }
    reasons.extend(of_work(standing));
    reasons.extend(of_upkeep(state));
    match &state.crew {
        Crew::Cards {
            cards,
            is_paused,
            slowness,
        } => reasons.extend(of_own_cards(cards, *is_paused, *slowness)),
        Crew::Rigs {
            own,
            guests,
            is_calling_roll,
        } => {
            for rig in own {
                reasons.extend(of_rig(rig, standing));
            }
            if !is_calling_roll {
                reasons.extend(lack_of_rigs(own, *guests, standing));
            }
        }
    }
    Verdict::new(reasons, activity(state))
}

/// Whether there is no work because the sources have faults. The sources' own reasons then explain
/// the lack of work.
fn is_down_to_sources(standing: &Standing) -> bool {
    use Waiting::{NoNode, Unreadable, WrongPayee};
    matches!(standing.waiting, Some(NoNode | Unreadable | WrongPayee))
        && standing.sources.iter().any(|it| it.fault.is_some())
}

fn of_source(source: &SourceCondition, standing: &Standing) -> Vec<Reason> {
    let name = &source.name;
    let mut reasons = Vec::new();
    if let Some(fault) = &source.fault {
        let mut text = match fault {
            SourceFault::Failed(failure) => format!("node {name}: {}", failure.message),
            SourceFault::CutOff => format!("the relay {name} has lost its node"),
        };
        if let Some(left) = source.grace_left {
            text += &format!(
                " (its last puzzle is mined for at most {} more)",
                span(left)
            );
        }
        let level = match is_down_to_sources(standing) {
            true => NotEarning,
            false => Degraded,
        };
        let mut reason = Reason::new(level, ReasonKind::NodeLost, text).about(name);
        reason.is_certain = matches!(fault, SourceFault::Failed(it) if it.is_timeout);
        reasons.push(reason);
    }
    if source.refuses_our_timestamps {
        let text = format!(
            "node {name} rejected a restamped block, so mining is about a quarter slower for now"
        );
        reasons.push(Reason::new(Degraded, ReasonKind::RestampingPaused, text).about(name));
    }
    reasons
}

fn of_work(standing: &Standing) -> Vec<Reason> {
    let mut reasons = Vec::new();
    // A syncing node passes the health check for a while, but it is not a normal pause between
    // blocks, so it gets a reason.
    let is_abnormal = |it: &Waiting| !it.is_normal() || *it == Waiting::Syncing;
    let lack = standing.waiting.filter(is_abnormal);
    if let Some(lack) = lack.filter(|_| !is_down_to_sources(standing)) {
        reasons.push(Reason::new(
            NotEarning,
            ReasonKind::NoWork,
            lack.to_string(),
        ));
    }
    if let Some(trouble) = &standing.trouble {
        let grade = match trouble {
            Trouble::Idle(..) if lack.is_none() => Some((NotEarning, ReasonKind::NoWork)),
            Trouble::StalledChain(_) => Some((NotEarning, ReasonKind::ChainStalled)),
            Trouble::NoMemberWork(_) => Some((Degraded, ReasonKind::NoMemberWork)),
            // The others have reasons of their own, which say more.
            _ => None,
        };
        reasons.extend(grade.map(|(level, kind)| Reason::new(level, kind, trouble.to_string())));
    }
    if let Some(doubt) = &standing.doubt {
        reasons.push(Reason::new(Degraded, ReasonKind::RulesInDoubt, doubt));
    }
    reasons
}

/// Faults that do not stop the guessing, but put blocks at risk or make each guess cost more.
fn of_upkeep(state: &FarmState) -> Vec<Reason> {
    let mut reasons = Vec::new();
    for block in &state.standing.unsent {
        let text = format!("block {} cannot be sent: {}", block.height, block.cause);
        reasons.push(Reason::new(Degraded, ReasonKind::BlockUnsent, text).about(block.hash));
    }
    if let Some(fault) = &state.store_fault {
        let text = format!("a crash could lose a block: {fault}");
        reasons.push(Reason::new(Degraded, ReasonKind::StoreFailing, text));
    }
    if let Some(fault) = &state.prover_fault {
        let text = format!("the prover is lost, so mining is several times slower: {fault}");
        reasons.push(Reason::new(Degraded, ReasonKind::ProverLost, text));
    }
    if state.standing.distrusts_proofs {
        let text = "the node rejected a block that had a further proof, so mining is several \
            times slower until a restart";
        reasons.push(Reason::new(Degraded, ReasonKind::ProofsRefused, text));
    }
    reasons
}

fn of_own_cards(cards: &[Card], is_paused: bool, slowness: Option<f64>) -> Vec<Reason> {
    let mut reasons = of_cards(cards, slowness);
    if is_paused {
        reasons.retain(|it| it.kind != ReasonKind::CardsPaused);
        reasons.push(Reason::new(NotEarning, ReasonKind::Paused, "mining is paused").at_once());
    } else if !can_mine(cards) {
        for reason in &mut reasons {
            reason.level = NotEarning;
        }
    }
    reasons
}

/// Whether a rig with these cards can mine. A card that is too hot counts as able, since it mines
/// again by itself once it has cooled. So does a rig that reports no cards.
fn can_mine(cards: &[Card]) -> bool {
    let is_out = |card: &Card| card.has_failed() || (card.is_paused() && !card.is_too_hot);
    cards.is_empty() || !cards.iter().all(is_out)
}

fn of_cards(cards: &[Card], slowness: Option<f64>) -> Vec<Reason> {
    // Makes a reason that lists the cards which `is_one` picks, if there are any.
    let about_some = |kind, is_one: fn(&Card) -> bool, what: &str| {
        let numbered = cards.iter().enumerate().filter(|(_, card)| is_one(card));
        let labels = Vec::from_iter(numbered.map(|(place, card)| card.label_at(place)));
        let text = match cards.len() {
            1 => format!("its card {what}"),
            all => format!(
                "{} of {all} cards {what} ({})",
                labels.len(),
                labels.join(", ")
            ),
        };
        let mut reason = Reason::new(Degraded, kind, text);
        reason.cards = labels.len();
        (reason.cards > 0).then_some(reason)
    };
    let pause = match cards.iter().any(|card| card.is_too_hot) {
        true => "paused by heat",
        false => "paused",
    };
    let mut reasons = Vec::new();
    let failed = about_some(ReasonKind::CardsFailed, Card::has_failed, "failed");
    reasons.extend(failed.map(Reason::at_once));
    reasons.extend(about_some(ReasonKind::CardsPaused, Card::is_paused, pause));
    // Failed or paused cards explain a low rate already.
    if let Some(part) = slowness.filter(|_| reasons.is_empty()) {
        let text = format!("its rate is {:.0}% of the usual", 100.0 * part);
        reasons.push(Reason::new(Degraded, ReasonKind::RigSlow, text));
    }
    reasons
}

fn of_rig(rig: &RigCondition, standing: &Standing) -> Vec<Reason> {
    let name = &rig.name;
    if let Some(silence) = rig.missing_for {
        let text = format!("rig {name} is missing, last heard {} ago", span(silence));
        let reason = Reason::new(Degraded, ReasonKind::RigMissing, text);
        return vec![reason.about(name).at_once()];
    }
    let mut reasons = of_cards(&rig.cards, rig.slowness);
    let trouble = rig
        .trouble
        .as_ref()
        .filter(|it| is_rigs_own(it, rig, standing));
    if let Some(text) = trouble.or(rig.warning.as_ref()) {
        reasons.push(Reason::new(Degraded, ReasonKind::RigTrouble, text));
    }
    let named = |mut reason: Reason| {
        reason.text = format!("rig {name}: {}", reason.text);
        reason.about(name)
    };
    reasons.into_iter().map(named).collect()
}

/// Whether a rig's trouble deserves a reason of its own. It does not if it only repeats the relay's
/// trouble, as all rigs do, or says that its cards have failed or that it is starting.
fn is_rigs_own(trouble: &str, rig: &RigCondition, standing: &Standing) -> bool {
    let is = |other: &Trouble| trouble == other.to_string();
    let is_the_relays =
        standing.trouble.as_ref().is_some_and(is) || standing.doubt.as_deref() == Some(trouble);
    let is_the_cards = is(&Trouble::NoDevice) && rig.cards.iter().any(Card::has_failed);
    !(is_the_relays || is_the_cards || is(&Trouble::Starting))
}

/// The reason for a relay that has no rig which can mine, if that is so.
fn lack_of_rigs(
    own: &[RigCondition],
    guests: Option<usize>,
    standing: &Standing,
) -> Option<Reason> {
    let mut present = own.iter().filter(|rig| rig.missing_for.is_none());
    let is_anyone_present = present.clone().next().is_some();
    if present.any(|rig| can_mine(&rig.cards)) || guests.is_some_and(|count| count > 0) {
        return None;
    }
    // Guests come and go, so an open relay with no rigs of its own may be empty for a while.
    let has_waited = matches!(standing.trouble, Some(Trouble::NoRigs(_)));
    if own.is_empty() && guests.is_some() && !has_waited {
        return None;
    }
    let text = match is_anyone_present {
        true => "no rig has a card that can mine",
        false => "no rig is in touch",
    };
    Some(Reason::new(NotEarning, ReasonKind::NoRigs, text))
}

/// Says what the miner is doing, such as "2 of 3 rigs mining block 7 on main".
fn activity(state: &FarmState) -> String {
    let standing = &state.standing;
    let (at_work, all, unit) = match &state.crew {
        Crew::Cards { is_paused, .. } if *is_paused => return "paused".to_owned(),
        Crew::Cards { cards, .. } => {
            let is_at_work = |card: &&Card| !card.has_failed() && !card.is_paused();
            (cards.iter().filter(is_at_work).count(), cards.len(), "card")
        }
        Crew::Rigs { own, guests, .. } => {
            let is_at_work = |rig: &&RigCondition| {
                let has_a_card = rig
                    .cards
                    .iter()
                    .any(|it| !it.has_failed() && !it.is_paused());
                rig.missing_for.is_none()
                    && !rig.is_standing_by
                    && (has_a_card || rig.cards.is_empty())
            };
            let guests = guests.unwrap_or(0);
            (
                own.iter().filter(is_at_work).count() + guests,
                own.len() + guests,
                "rig",
            )
        }
    };
    let crew = match all {
        0 => format!("0 {unit}s"),
        1 => format!("{at_work} of 1 {unit}"),
        _ => format!("{at_work} of {all} {unit}s"),
    };
    match (&standing.network, standing.height, standing.waiting) {
        _ if standing.sources.is_empty() => format!("{crew} on the demo, which earns nothing"),
        (Some(network), Some(height), _) => format!("{crew} mining block {height} on {network}"),
        (Some(network), None, _) if is_down_to_sources(standing) => {
            format!("{crew} waiting on {network}")
        }
        (Some(network), None, Some(reason)) => format!("{crew} waiting on {network}, as {reason}"),
        _ => format!("{crew} waiting for a node"),
    }
}

/// A time in a unit that keeps its number short.
fn span(time: Duration) -> String {
    let seconds = time.as_secs();
    match seconds {
        0..=120 => format!("{seconds} s"),
        121..=7200 => format!("{} min", seconds / 60),
        7201..=172_800 => format!("{} h", seconds / 3600),
        _ => format!("{} days", seconds / 86_400),
    }
}
