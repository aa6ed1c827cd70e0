//! The thread that posts one webhook's alerts, in order and within its service's limits.

use super::backlog::{Alert, Backlog, WebhookPost};
use super::destination::Destination;
use super::service::WebhookService;
use crate::mining::log_line::Log;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// How long the first alert waits for others that come with it, as when many rigs go silent.
const GATHERING: Duration = Duration::from_secs(2);
/// The wait after a failure starts at this, or at the service's gap if that is longer. It doubles
/// up to `LONGEST_RETRY`.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// The end of a webhook that the rest of the program holds. It only queues alerts.
pub struct Webhook {
    pub name: String,
    outbox: Arc<Outbox>,
}

/// What a [`Webhook`] shares with its [`Courier`].
struct Outbox {
    state: Mutex<OutboxState>,
    changed: Condvar,
}

struct OutboxState {
    backlog: Backlog,
    /// Whether a message has left the backlog, and is not yet delivered.
    is_sending: bool,
    /// Whether the program is about to exit, so that no pause of our own is worth making.
    is_hurried: bool,
}

impl Outbox {
    fn state(&self) -> MutexGuard<'_, OutboxState> {
        self.state.lock().expect("nothing panics under it")
    }

    /// Changes the state, and wakes whoever waits on it.
    fn change<T>(&self, change: impl FnOnce(&mut OutboxState) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_all();
        result
    }

    /// Returns whether the condition came to hold within the time limit.
    fn wait_until(&self, limit: Duration, holds: impl Fn(&OutboxState) -> bool) -> bool {
        let waited = self
            .changed
            .wait_timeout_while(self.state(), limit, |it| !holds(it));
        !waited.expect("nothing panics under it").1.timed_out()
    }

    /// Sleeps for this long, or until the program is about to exit.
    fn pause(&self, time: Duration) {
        self.wait_until(time, |state| state.is_hurried);
    }
}

impl Webhook {
    pub fn start(destination: Destination, log: Log) -> Self {
        let state = OutboxState {
            backlog: Backlog::new(destination.service != WebhookService::Json),
            is_sending: false,
            is_hurried: false,
        };
        let outbox = Arc::new(Outbox {
            state: Mutex::new(state),
            changed: Condvar::new(),
        });
        let name = destination.name.clone();
        let courier = Courier {
            destination,
            outbox: Arc::clone(&outbox),
            log,
            told_failure: None,
        };
        std::thread::spawn(move || courier.run());
        Self { name, outbox }
    }

    pub fn queue(&self, alert: Alert) {
        self.outbox.change(|state| state.backlog.push(alert));
    }

    /// Has the thread skip its own pauses from now on. Waits that the service asks for, and those
    /// before a retry, still apply.
    pub fn hurry(&self) {
        self.outbox.change(|state| state.is_hurried = true);
    }

    /// Waits until all its alerts have left, and warns if they have not by the deadline.
    pub fn finish(&self, deadline: Instant) {
        let limit = deadline.saturating_duration_since(Instant::now());
        if !self
            .outbox
            .wait_until(limit, |state| state.backlog.is_empty() && !state.is_sending)
        {
            log::warn!("{} has not taken the last alerts", self.name);
        }
    }
}

/// The thread that takes messages from the outbox and posts them.
struct Courier {
    destination: Destination,
    outbox: Arc<Outbox>,
    log: Log,
    /// The last failure that was logged, so that retries do not repeat it. A delivery clears it.
    told_failure: Option<String>,
}

impl Courier {
    fn run(mut self) {
        loop {
            let has_alerts = |state: &OutboxState| !state.backlog.is_empty();
            while !self.outbox.wait_until(LONGEST_RETRY, has_alerts) {}
            self.outbox.pause(GATHERING);
            while let Some(post) = self.next_post() {
                let asked_wait = self.deliver(&post);
                self.outbox.change(|state| state.is_sending = false);
                std::thread::sleep(asked_wait);
                self.outbox
                    .pause(self.destination.service.gap().saturating_sub(asked_wait));
            }
        }
    }

    /// Takes the next message from the backlog, and logs how many alerts were dropped, if any were.
    fn next_post(&self) -> Option<WebhookPost> {
        self.outbox.change(|state| {
            let dropped = std::mem::take(&mut state.backlog.dropped);
            if dropped > 0 {
                let name = &self.destination.name;
                self.log.notice(format!(
                    "{name} is so far behind that {dropped} alerts were dropped"
                ));
            }
            let post = state.backlog.take_post();
            state.is_sending = post.is_some();
            post
        })
    }

    /// Tries until the message is taken, or refused for good. Returns how long the service has asked
    /// us to wait after that.
    fn deliver(&mut self, post: &WebhookPost) -> Duration {
        let mut retry = FIRST_RETRY.max(self.destination.service.gap());
        loop {
            let attempt = self.destination.send(post);
            let asked_wait = attempt.wait.unwrap_or_default();
            let name = &self.destination.name;
            let Err(failure) = attempt.outcome else {
                if self.told_failure.take().is_some() {
                    self.log.notice(format!("{name} works again"));
                }
                return asked_wait;
            };
            if !failure.may_pass {
                self.log
                    .notice(format!("{name} has refused an alert: {}", failure.cause));
                return asked_wait;
            }
            if self.told_failure.as_ref() != Some(&failure.cause) {
                self.log
                    .notice(format!("{name} is tried again, as {}", failure.cause));
                self.told_failure = Some(failure.cause);
            }
            std::thread::sleep(asked_wait.max(retry));
            retry = LONGEST_RETRY.min(2 * retry);
        }
    }
}
