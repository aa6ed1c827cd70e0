//! What each service wants of a request, by its own documentation.
//!
//! A message holds names that rigs chose. Each form below keeps those as text: they format nothing,
//! mention nobody, and fetch no preview of a link.

use super::backlog::WebhookPost;
use serde_json::json;
use std::time::Duration;

/// The kind of receiver behind a webhook's URL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WebhookService {
    Discord,
    Slack,
    Telegram,
    Ntfy,
    /// Any other receiver gets each event's JSON, as the `--on-event` command does.
    Json,
}

/// The headers and the body of one request.
pub struct RequestForm {
    pub headers: Vec<(&'static str, &'static str)>,
    pub body: String,
}

const JSON_TYPE: (&str, &str) = ("content-type", "application/json");
/// The flag of a Discord message that keeps its links from being previewed.
const SUPPRESS_EMBEDS: u32 = 1 << 2;

impl WebhookService {
    /// The service with this name, as it may stand before a URL.
    pub fn named(name: &str) -> Option<Self> {
        let all = [
            Self::Discord,
            Self::Slack,
            Self::Telegram,
            Self::Ntfy,
            Self::Json,
        ];
        all.into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(name))
    }

    /// The service that runs at this host. An unknown host gets JSON.
    pub fn at_host(host: &str) -> Self {
        match host.to_lowercase().as_str() {
            "discord.com" | "discordapp.com" | "canary.discord.com" | "ptb.discord.com" => {
                Self::Discord
            }
            "hooks.slack.com" => Self::Slack,
            "api.telegram.org" => Self::Telegram,
            "ntfy.sh" => Self::Ntfy,
            _ => Self::Json,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Discord => "Discord",
            Self::Slack => "Slack",
            Self::Telegram => "Telegram",
            Self::Ntfy => "ntfy",
            Self::Json => "JSON",
        }
    }

    /// The least time between two messages. Slack takes one a second, a Telegram group twenty a
    /// minute, and ntfy one in five seconds. Discord states its limit in each reply.
    pub fn gap(self) -> Duration {
        Duration::from_millis(match self {
            Self::Discord => 2000,
            Self::Slack => 1000,
            Self::Telegram => 3000,
            Self::Ntfy => 5000,
            Self::Json => 100,
        })
    }

    /// Puts a message into the form that this service takes. `query` is the query string of the
    /// user's URL, which names a Telegram chat.
    pub fn form(self, post: &WebhookPost, query: &str) -> RequestForm {
        let text = &post.content;
        let body = match self {
            // Discord's Markdown cannot be turned off, but does not apply inside a block of code.
            Self::Discord => json!({
                "content": format!("```\n{}\n```", text.replace('`', "'")),
                "allowed_mentions": {"parse": []},
                "flags": SUPPRESS_EMBEDS,
            }),
            // Slack reads a mention or a link between angle brackets, so those are escaped.
            Self::Slack => json!({
                "text": text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
                "mrkdwn": false,
                "parse": "none",
                "unfurl_links": false,
                "unfurl_media": false,
            }),
            Self::Telegram => telegram_body(text, query),
            Self::Ntfy => {
                let priority = if post.is_urgent { "high" } else { "default" };
                let headers = vec![
                    ("content-type", "text/plain; charset=utf-8"),
                    ("title", "tip5-gpu"),
                    ("priority", priority),
                ];
                return RequestForm {
                    headers,
                    body: text.clone(),
                };
            }
            Self::Json => {
                return RequestForm {
                    headers: vec![JSON_TYPE],
                    body: text.clone(),
                };
            }
        };
        RequestForm {
            headers: vec![JSON_TYPE],
            body: body.to_string(),
        }
    }
}

/// Builds Telegram's request. Telegram finds mentions, commands and links in any text that is not
/// marked as preformatted, so the whole text is so marked. Its documentation does not promise that
/// this is enough, so each `@` is also replaced by the full-width `＠`.
fn telegram_body(text: &str, query: &str) -> serde_json::Value {
    let text = text.replace('@', "＠");
    let whole_text = json!({"type": "pre", "offset": 0, "length": text.encode_utf16().count()});
    let mut body = json!({
        "text": text,
        "entities": [whole_text],
        "link_preview_options": {"is_disabled": true},
    });
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        match &*name {
            "chat_id" => body["chat_id"] = json!(value),
            "message_thread_id" => body["message_thread_id"] = json!(value.parse::<i64>().ok()),
            _ => {}
        }
    }
    body
}
