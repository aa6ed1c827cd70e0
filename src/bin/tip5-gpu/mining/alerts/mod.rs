//! Alerts, which reach a person who is not watching the log.
//!
//! They go two ways. The *hook* runs the user's `--on-event` command for each event that matters. A
//! *webhook* is a URL that gets blocks, *alarms* (a new reason why the miner is not well) and
//! *all-clears* (the end of such a reason). Neither ever makes the miner wait.

mod backlog;
mod destination;
mod hook;
mod service;
mod shell;
mod trial;
mod webhook;

pub use trial::send_test_alert;

use super::log_line::Log;
use super::narrator::Narrator;
use backlog::Alert;
use destination::Destination;
use hook::Hook;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tip5_gpu::miner::{Event, VerdictLevel};
use webhook::Webhook;

/// How long an exit waits for the last alerts to leave.
const LAST_CALL: Duration = Duration::from_secs(2);
/// The most unended faults that are remembered. It is more than the number of rigs that a relay
/// lists.
const MAX_OPEN_FAULTS: usize = 8192;

#[derive(clap::Args)]
pub struct AlertArgs {
    /// Run this shell command for each block, fault, alarm and all-clear, with the event's JSON on
    /// its standard input
    #[arg(long, value_name = "COMMAND")]
    on_event: Option<String>,
    /// Post blocks, alarms and all-clears to this URL of Discord, Slack, Telegram or ntfy, or as JSON
    /// to any other. @FILE has one a line, which keeps them out of the process list
    #[arg(long, value_name = "URL")]
    webhook: Vec<String>,
    /// Send one alert to each webhook and to the command, say what happened, and exit
    #[arg(long)]
    pub test_alert: bool,
}

/// The device, node or rig that has a fault. A later event about the same one ends the fault.
#[derive(PartialEq, Eq, Hash)]
enum Faulty {
    Device(usize),
    Node(String),
    Rig(String),
}

/// Passes the miner's events on to the hook and the webhooks.
pub struct Alerts {
    narrator: Arc<Narrator>,
    hook: Option<Hook>,
    /// The faults that the command has heard of, and that have not ended.
    open_faults: Mutex<HashSet<Faulty>>,
    webhooks: Vec<Webhook>,
}

impl Alerts {
    pub fn start(args: &AlertArgs, narrator: Arc<Narrator>, log: &Log) -> anyhow::Result<Self> {
        let destinations = Destination::read_all(&args.webhook)?;
        Ok(Self {
            narrator,
            hook: args
                .on_event
                .as_deref()
                .map(|command| Hook::start(command, log)),
            open_faults: Mutex::default(),
            webhooks: destinations
                .into_iter()
                .map(|it| Webhook::start(it, log.clone()))
                .collect(),
        })
    }

    /// How the start-up summary names each webhook.
    pub fn webhook_names(&self) -> impl Iterator<Item = &str> {
        self.webhooks.iter().map(|it| it.name.as_str())
    }

    /// Queues the event for the hook and the webhooks, if it is of a kind that they take. The
    /// miner's thread calls this, so it never blocks.
    pub fn hear(&self, event: &Event) {
        let hook = self
            .hook
            .as_ref()
            .filter(|_| self.is_for_the_command(event));
        let is_for_webhooks = matches!(
            event,
            Event::Block { .. } | Event::Alarm { .. } | Event::AllClear { .. }
        );
        if hook.is_none() && !is_for_webhooks {
            return;
        }
        let sentence = self.narrator.sentence(event);
        let json = self.narrator.json(event, &sentence);
        if let Some(hook) = hook {
            hook.queue(json.clone());
        }
        if !is_for_webhooks {
            return;
        }
        let alert = Alert {
            text: self.narrator.signed(&sentence),
            json,
            is_urgent: matches!(
                event,
                Event::Alarm {
                    verdict: VerdictLevel::NotEarning,
                    ..
                }
            ),
            topic: match event {
                Event::Alarm { reason, .. } => Some(("alarm", reason.kind)),
                Event::AllClear { reason, .. } => Some(("all-clear", reason.kind)),
                _ => None,
            },
        };
        for webhook in &self.webhooks {
            webhook.queue(alert.clone());
        }
    }

    /// Whether the `--on-event` command gets this event. Unlike a webhook, it hears of each fault
    /// at once, however short. It hears that a device, node or rig is up only if that ends such a
    /// fault, so this also keeps `open_faults` up to date.
    fn is_for_the_command(&self, event: &Event) -> bool {
        let mut open = self.open_faults.lock().expect("nothing panics under it");
        let fault = match event {
            Event::Found { .. } | Event::Block { .. } | Event::Health { .. } => return true,
            Event::Alarm { .. } | Event::AllClear { .. } => return true,
            Event::DeviceReady { device, .. } => return open.remove(&Faulty::Device(*device)),
            Event::NodeUp { node, .. } => return open.remove(&Faulty::Node(node.clone())),
            Event::RigJoined { rig, .. } => return open.remove(&Faulty::Rig(rig.clone())),
            Event::DeviceFault { device, .. } => Faulty::Device(*device),
            Event::NodeDown { node, .. } => Faulty::Node(node.clone()),
            Event::RigSilent { rig, .. } => Faulty::Rig(rig.clone()),
            _ => return false,
        };
        if open.len() < MAX_OPEN_FAULTS {
            open.insert(fault);
        }
        true
    }

    /// Gives the last alerts a moment to leave.
    pub fn finish(&self) {
        let deadline = Instant::now() + LAST_CALL;
        for webhook in &self.webhooks {
            webhook.hurry();
        }
        if let Some(hook) = &self.hook {
            hook.finish(deadline);
        }
        for webhook in &self.webhooks {
            webhook.finish(deadline);
        }
    }
}
