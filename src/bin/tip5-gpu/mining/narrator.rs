//! Puts events into words, for the log, the JSON and the alerts alike.

use super::advice::advice;
use super::figures;
use super::words::{fate, now, pay, plain, si};
use serde::Serialize;
use tip5_gpu::miner::{Event, Reason, ReasonKind, SetupProblem, VerdictLevel, Work};

pub struct Narrator {
    /// What this rig or relay is called.
    machine: String,
    /// What people call each of a rig's devices.
    labels: Vec<String>,
}

impl Narrator {
    pub fn new(machine: String, labels: Vec<String>) -> Self {
        Self { machine, labels }
    }

    /// Puts the machine's name before a sentence, for a reader who gets messages from several
    /// machines.
    pub fn signed(&self, sentence: &str) -> String {
        plain(&format!("{}: {sentence}", self.machine))
    }

    /// Returns one line of JSON: the object's own fields, with the `time`, the `machine`, and the
    /// signed sentence as `text`.
    pub fn json(&self, object: &impl Serialize, sentence: &str) -> String {
        #[derive(Serialize)]
        struct EventLine<'a, T> {
            time: String,
            #[serde(flatten)]
            object: T,
            machine: &'a str,
            text: String,
        }
        let line = EventLine {
            time: now(),
            object,
            machine: &self.machine,
            text: self.signed(sentence),
        };
        serde_json::to_string(&line).expect("events are objects")
    }

    /// What happened, on one line and with no control character.
    pub fn sentence(&self, event: &Event) -> String {
        plain(&self.describe(event))
    }

    fn describe(&self, event: &Event) -> String {
        match event {
            Event::DeviceReady {
                device,
                name,
                kernel,
                ..
            } => {
                format!("device {}: {name}, kernel {kernel}", self.labels[*device])
            }
            Event::DeviceFault {
                device,
                error,
                retry_seconds,
                ..
            } => {
                format!(
                    "device {}: {error}; restart in {retry_seconds} s",
                    self.labels[*device]
                )
            }
            Event::NodeUp { node, network, .. } => format!("node {node}: connected, on {network}"),
            Event::NodeDown {
                node,
                error,
                problem,
                ..
            } => format!("node {node}: {}", advised(error, *problem)),
            Event::Notice {
                message, problem, ..
            } => advised(message, *problem),
            Event::Proofs(proofs) => figures::proofs(proofs),
            Event::Work(work) => describe_work(work),
            Event::Waiting { reason, .. } => format!("waiting: {reason}"),
            Event::Found {
                device,
                height,
                hash,
                address,
                rig,
                proof,
                reward,
                ..
            } => {
                let finder = match (device, rig) {
                    (Some(device), _) => format!("device {}", self.labels[*device]),
                    (None, Some(rig)) => format!("rig {rig}"),
                    (None, None) => "a rig".to_owned(),
                };
                if *height == 0 {
                    return format!("{finder} found a demo block: {hash}");
                }
                let proof =
                    proof.map_or(String::new(), |it| format!(" with further proof {it:.16}"));
                let payee = address
                    .as_ref()
                    .map_or(String::new(), |it| format!(", paying {it}"));
                format!(
                    "{finder} found block {height}{proof}, worth {}{payee}: {hash}",
                    pay(*reward, None)
                )
            }
            Event::Block {
                height,
                hash,
                fate: outcome,
                reason,
                network,
                reward,
                composer_reward,
                rig,
                ..
            } => {
                let outcome = fate(Some(*outcome));
                let reason = reason
                    .as_ref()
                    .map_or(String::new(), |it| format!(" ({it})"));
                let finder = rig
                    .as_ref()
                    .map_or(String::new(), |it| format!(", found by rig {it}"));
                let worth = pay(*reward, *composer_reward);
                format!(
                    "block {height} {outcome} on {network}{reason}, worth {worth}{finder}: {hash}"
                )
            }
            Event::RigJoined { rig, address, .. } => {
                let from = address
                    .as_ref()
                    .map_or(String::new(), |it| format!(" from {it}"));
                format!("rig {rig} joined{from}")
            }
            Event::RigSilent { rig, .. } => format!("rig {rig} has fallen silent"),
            Event::Health { trouble, .. } => match trouble {
                Some(cause) => format!("the health check fails: {cause}"),
                None => "the health check passes again".to_owned(),
            },
            Event::Alarm {
                reason, verdict, ..
            } => match reason.level == *verdict {
                true => format!("{verdict}: {}", reason.text),
                false => format!("{verdict}, and besides: {}", reason.text),
            },
            Event::AllClear {
                reason, verdict, ..
            } => match verdict {
                VerdictLevel::Well => format!("well again: {}", all_clear(reason)),
                _ => format!("{}; now {verdict}", all_clear(reason)),
            },
            Event::Stopped => "stopped".to_owned(),
            other => format!("{other:?}"),
        }
    }
}

/// Returns the message, followed by what to type to mend its problem if there is such advice.
pub fn advised(message: &str, problem: Option<SetupProblem>) -> String {
    match problem.and_then(advice) {
        Some(advice) => format!("{message}: {advice}"),
        None => message.to_owned(),
    }
}

fn describe_work(work: &Work) -> String {
    let difficulty = si(work.difficulty);
    match &work.node {
        None => format!("mining the demo puzzle at difficulty {difficulty}"),
        Some(node) => format!(
            "mining block {} for {node}: difficulty {difficulty}, reward {}",
            work.height,
            pay(work.reward, None)
        ),
    }
}

/// Says that a reason has ended, and no more than is then known. A rig that is no longer missing,
/// for instance, may have been forgotten.
fn all_clear(reason: &Reason) -> String {
    let subject = reason.subject.as_deref().unwrap_or_default();
    let rig = reason
        .subject
        .as_ref()
        .map_or(String::new(), |it| format!("rig {it}: "));
    match reason.kind {
        ReasonKind::BlockUnsent => format!("block {subject:.16} no longer waits to be sent"),
        ReasonKind::NodeLost => format!("node {subject} is no longer lost"),
        ReasonKind::Paused => "mining has resumed".to_owned(),
        ReasonKind::NoRigs => "a rig can mine again".to_owned(),
        ReasonKind::StoreFailing => "the state folder can be written again".to_owned(),
        ReasonKind::ProverLost => "the prover is no longer missed".to_owned(),
        ReasonKind::RigMissing => format!("rig {subject} is no longer missing"),
        ReasonKind::CardsFailed => format!("{rig}no card is failing any more"),
        ReasonKind::CardsPaused => format!("{rig}no card is paused any more"),
        ReasonKind::RigSlow => format!("{rig}its rate is no longer far below the usual"),
        _ => format!("this has ended: {}", reason.text),
    }
}
