//! `--test-alert`: one alert to each webhook and to the command, with no mining.

use super::AlertArgs;
use super::backlog::WebhookPost;
use super::destination::Destination;
use super::hook;
use super::service::WebhookService;
use crate::mining::narrator::Narrator;
use anyhow::{Result, ensure};
use serde_json::json;
use std::io::{Write, stdout};
use std::sync::atomic::AtomicBool;

const SENTENCE: &str = "this is a test, and alerts will come the same way";

/// Sends the test alert once to each webhook and to the command, and prints each outcome. It fails
/// unless all of them take the alert.
pub fn send_test_alert(args: &AlertArgs, narrator: &Narrator) -> Result<()> {
    let destinations = Destination::read_all(&args.webhook)?;
    ensure!(
        args.on_event.is_some() || !destinations.is_empty(),
        "there is nowhere to send it: give --webhook or --on-event"
    );
    let json = narrator.json(&json!({"event": "test_alert"}), SENTENCE);
    let mut failures = 0;
    let mut report = |name: &str, outcome: Result<(), String>| {
        failures += usize::from(outcome.is_err());
        match outcome {
            Ok(()) => writeln!(stdout(), "{name} took the alert"),
            Err(cause) => writeln!(stdout(), "{name} failed: {cause}"),
        }
    };
    for destination in &destinations {
        let content = match destination.service {
            WebhookService::Json => json.clone(),
            _ => narrator.signed(SENTENCE),
        };
        let attempt = destination.send(&WebhookPost {
            content,
            is_urgent: false,
        });
        report(&destination.name, attempt.outcome.map_err(|it| it.cause))?;
    }
    if let Some(command) = &args.on_event {
        let outcome = hook::run(command, &json, &AtomicBool::new(false));
        report(
            "the --on-event command",
            outcome.map_err(|it| it.to_string()),
        )?;
    }
    ensure!(failures == 0, "the test alert did not get everywhere");
    Ok(())
}
