//! The alerts that wait for one webhook, and how they are joined into messages.

use std::collections::VecDeque;
use tip5_gpu::miner::ReasonKind;

/// The most alerts that wait. Past this, the oldest alarm or all-clear is dropped. An alert about a
/// block is dropped only if there is none of those.
const MAX_WAITING: usize = 1000;
/// Of a run of alerts on one topic, this many get a line each. The last line counts the rest.
const MAX_RUN: usize = 4;
/// The longest text of a message. Discord's limit of 2,000 characters is the lowest of the
/// services', and this leaves room for what is put around the text.
const MAX_MESSAGE_BYTES: usize = 1900;

/// One event, ready for any kind of webhook.
#[derive(Clone)]
pub struct Alert {
    /// One line for people.
    pub text: String,
    /// The event's JSON, for programs.
    pub json: String,
    /// Whether this is an alarm that leaves the miner not earning.
    pub is_urgent: bool,
    /// `"alarm"` or `"all-clear"`, and the kind of its reason. An alert about a block has no topic.
    pub topic: Option<(&'static str, ReasonKind)>,
}

/// The message that one HTTP request to a webhook carries.
pub struct WebhookPost {
    /// Lines of text, or one event's JSON.
    pub content: String,
    pub is_urgent: bool,
}

struct WaitingAlert {
    alert: Alert,
    /// How many earlier alerts on the same topic this one has replaced.
    folded: usize,
}

impl WaitingAlert {
    fn line(&self) -> String {
        let mut line = self.alert.text.clone();
        // One line must fit a message, with room for the count.
        line.truncate(line.floor_char_boundary(MAX_MESSAGE_BYTES - 100));
        if self.folded > 0 {
            line += &format!(" (and {} more like this)", self.folded);
        }
        line
    }
}

pub struct Backlog {
    /// Whether people read this webhook, so that alerts may be joined and folded. A program gets
    /// each event whole, and by itself.
    is_for_people: bool,
    /// Oldest first.
    waiting: VecDeque<WaitingAlert>,
    /// How many alerts have been dropped since the webhook's thread last reported and reset this
    /// count.
    pub dropped: usize,
}

impl Backlog {
    pub fn new(is_for_people: bool) -> Self {
        Self {
            is_for_people,
            waiting: VecDeque::new(),
            dropped: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Queues an alert. For people, once `MAX_RUN` alerts in a row share a topic, each further one
    /// replaces the last and counts it. So when a whole farm loses its power, its owner gets one
    /// message and not two hundred.
    pub fn push(&mut self, alert: Alert) {
        let on_its_topic = |it: &&WaitingAlert| it.alert.topic == alert.topic;
        let run = self.waiting.iter().rev().take_while(on_its_topic).count();
        let is_folded = self.is_for_people && alert.topic.is_some() && run >= MAX_RUN;
        let replaced = self.waiting.pop_back_if(|_| is_folded);
        let folded = replaced.map_or(0, |it| it.folded + 1);
        if self.waiting.len() >= MAX_WAITING {
            let oldest_alarm = self.waiting.iter().position(|it| it.alert.topic.is_some());
            self.waiting.remove(oldest_alarm.unwrap_or(0));
            self.dropped += 1;
        }
        self.waiting.push_back(WaitingAlert { alert, folded });
    }

    /// Takes the oldest alerts, as many as fit one message.
    pub fn take_post(&mut self) -> Option<WebhookPost> {
        let first = self.waiting.pop_front()?;
        let is_urgent = first.alert.is_urgent;
        if !self.is_for_people {
            let content = first.alert.json;
            return Some(WebhookPost { content, is_urgent });
        }
        let content = first.line();
        let mut post = WebhookPost { content, is_urgent };
        while let Some(next) = self
            .waiting
            .pop_front_if(|it| post.content.len() + it.line().len() < MAX_MESSAGE_BYTES)
        {
            post.content.push('\n');
            post.content += &next.line();
            post.is_urgent |= next.alert.is_urgent;
        }
        Some(post)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alert(text: &str, topic: Option<&'static str>) -> Alert {
        Alert {
            text: text.to_owned(),
            json: format!("{text:?}"),
            is_urgent: false,
            topic: topic.map(|it| (it, ReasonKind::RigMissing)),
        }
    }

    fn contents(backlog: &mut Backlog) -> Vec<String> {
        std::iter::from_fn(|| backlog.take_post())
            .map(|it| it.content)
            .collect()
    }

    #[test]
    fn a_whole_farm_going_dark_is_one_message_for_people_and_every_event_for_a_program() {
        let mut people = Backlog::new(true);
        let mut program = Backlog::new(false);
        for backlog in [&mut people, &mut program] {
            for rig in 1..=200 {
                backlog.push(alert(&rig.to_string(), Some("alarm")));
            }
            backlog.push(alert("back", Some("all-clear")));
            for _ in 0..5 {
                backlog.push(alert("block", None));
            }
        }
        let expected = format!(
            "1\n2\n3\n200 (and 196 more like this)\nback{}",
            "\nblock".repeat(5)
        );
        assert_eq!(contents(&mut people), [expected]);
        assert_eq!(contents(&mut program).len(), 206);
    }

    #[test]
    fn no_message_is_too_long_and_a_full_backlog_keeps_its_blocks() {
        let mut backlog = Backlog::new(true);
        backlog.push(alert("block", None));
        for count in 0..2000 {
            let topic = ["alarm", "all-clear"][count % 2];
            backlog.push(alert(&"é".repeat(count), Some(topic)));
        }
        assert_eq!(backlog.dropped, 1001);
        let messages = contents(&mut backlog);
        assert!(messages[0].starts_with("block"));
        assert!(messages.iter().all(|it| it.len() <= MAX_MESSAGE_BYTES));
    }
}
