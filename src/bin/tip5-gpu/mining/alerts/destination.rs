//! Parses a webhook's URL, and makes single requests to it. Whoever knows the URL can post there,
//! so no error or log line ever holds any part of it.

use super::backlog::WebhookPost;
use super::service::WebhookService;
use crate::mining::watched::Watched;
use crate::mining::words::plain;
use anyhow::{Context, Result, ensure};
use std::sync::Arc;
use std::time::Duration;
use ureq::http::{HeaderMap, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};

const MAX_WEBHOOKS: usize = 16;
const TIME_LIMIT: Duration = Duration::from_secs(15);
/// The longest wait that a service may ask for, in seconds. A longer one is cut to this.
const LONGEST_WAIT: f64 = 3600.0;
const MAX_REPLY_BYTES: u64 = 16 << 10;
const URL_FORM: &str = "it must be a URL that starts with https:// or http://, with discord+, \
    slack+, telegram+, ntfy+ or json+ before that to name the service";
/// Discord asks every client for a name of this form.
const DISCORD_AGENT: &str = concat!("DiscordBot (tip5-gpu, ", env!("CARGO_PKG_VERSION"), ")");
const AGENT: &str = concat!("tip5-gpu/", env!("CARGO_PKG_VERSION"));

/// Where one webhook's messages go. It has no `Debug`, as that would show the URL.
pub struct Destination {
    /// How messages name it, such as `webhook 1 (Discord)`.
    pub name: String,
    pub service: WebhookService,
    url: Uri,
    agent: ureq::Agent,
}

/// What came of one request.
pub struct Attempt {
    pub outcome: Result<(), Undelivered>,
    /// How long the service has asked us to wait before the next request.
    pub wait: Option<Duration>,
}

pub struct Undelivered {
    pub cause: String,
    /// Whether the same request may succeed later.
    pub may_pass: bool,
}

impl Destination {
    /// Reads the values of `--webhook`. Each is a URL, or after `@` a file with one URL a line.
    pub fn read_all(values: &[String]) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for (value, number) in values.iter().zip(1..) {
            let name = match value.starts_with('@') {
                true => format!("--webhook {value}"),
                false => format!("--webhook number {number}"),
            };
            let urls =
                Watched::read(name.clone(), value, list).with_context(|| format!("bad {name}"))?;
            for (service, url) in urls.content {
                all.push(Self::new(service, url, all.len() + 1));
            }
        }
        ensure!(
            all.len() <= MAX_WEBHOOKS,
            "there are over {MAX_WEBHOOKS} webhooks"
        );
        Ok(all)
    }

    fn new(service: WebhookService, url: Uri, number: usize) -> Self {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(
                rustls::crypto::aws_lc_rs::default_provider(),
            ))
            .build();
        // A proxy could read a URL that is sent without TLS, and a redirect could lead anywhere.
        let proxy = ureq::Proxy::try_from_env().filter(|_| url.scheme_str() == Some("https"));
        let config = ureq::Agent::config_builder()
            .tls_config(tls)
            .proxy(proxy)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIME_LIMIT))
            .user_agent(if service == WebhookService::Discord {
                DISCORD_AGENT
            } else {
                AGENT
            });
        Self {
            name: format!("webhook {number} ({})", service.name()),
            service,
            url,
            agent: config.build().new_agent(),
        }
    }

    /// Posts the message once, and blocks for up to `TIME_LIMIT`.
    pub fn send(&self, post: &WebhookPost) -> Attempt {
        let form = self
            .service
            .form(post, self.url.query().unwrap_or_default());
        let mut request = self.agent.post(&self.url);
        if self.service == WebhookService::Discord {
            // Without this, Discord reports success even for a message that it drops.
            request = request.query("wait", "true");
        }
        for (name, value) in form.headers {
            request = request.header(name, value);
        }
        let mut response = match request.send(form.body) {
            Ok(response) => response,
            Err(error) => {
                let cause = format!(
                    "it cannot be reached: {}",
                    self.without_secrets(&error.to_string())
                );
                let outcome = Err(Undelivered {
                    cause,
                    may_pass: true,
                });
                return Attempt {
                    outcome,
                    wait: None,
                };
            }
        };
        let status = response.status();
        let wait = asked_wait(response.headers());
        let reply = response
            .body_mut()
            .with_config()
            .limit(MAX_REPLY_BYTES)
            .read_to_string();
        let outcome = match status.is_success() {
            true => Ok(()),
            false => Err(self.refusal(status, &reply.unwrap_or_default())),
        };
        Attempt { outcome, wait }
    }

    /// Describes a reply that is no success, with the service's own words for the cause if it gave
    /// any.
    fn refusal(&self, status: StatusCode, reply: &str) -> Undelivered {
        // Discord, Telegram and ntfy each have a field for the cause. Slack sends one word.
        let object: serde_json::Value = reply.parse().unwrap_or_default();
        let field = ["message", "description", "error"]
            .into_iter()
            .find_map(|it| object[it].as_str());
        let words = field.or((self.service == WebhookService::Slack).then_some(reply));
        let words = words.map_or(String::new(), |it| {
            format!(" ({:.200})", self.without_secrets(it))
        });
        let passing = [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS];
        Undelivered {
            cause: format!("it answers {status}{words}"),
            may_pass: status.is_server_error() || passing.contains(&status),
        }
    }

    /// Returns text from the HTTP client or the service, with each part of the URL replaced by `…`.
    /// Such text may quote the URL.
    fn without_secrets(&self, text: &str) -> String {
        /// No key is shorter, and shorter parts would be found inside ordinary words.
        const SHORTEST_SECRET: usize = 4;
        let url = self.url.to_string();
        let parts = url.split(['/', '?', '&', '=', ':', '@']).skip(1);
        let mut secrets = Vec::from_iter(parts.filter(|it| it.len() >= SHORTEST_SECRET));
        secrets.sort_by_key(|it| std::cmp::Reverse(it.len()));
        let mut text = plain(text);
        for secret in secrets {
            text = text.replace(secret, "…");
        }
        text
    }
}

/// The URLs of a text, one a line. A line that starts with `#` is a comment.
fn list(text: &str) -> Result<Vec<(WebhookService, Uri)>> {
    let mut urls = Vec::new();
    let text = text.replace("\r\n", "\n");
    for (line, number) in text.split(['\n', '\r']).map(str::trim).zip(1..) {
        if !line.is_empty() && !line.starts_with('#') {
            urls.push(parse(line).with_context(|| format!("line {number}"))?);
        }
    }
    ensure!(!urls.is_empty(), "it holds no URL");
    Ok(urls)
}

/// Parses one URL. Its service is named by a prefix such as `ntfy+`, or else known by its host.
fn parse(text: &str) -> Result<(WebhookService, Uri)> {
    let prefixed = text
        .split_once('+')
        .and_then(|(name, rest)| Some((WebhookService::named(name)?, rest)));
    let url = prefixed.map_or(text, |(_, rest)| rest);
    let url: Uri = url.parse().ok().context(URL_FORM)?;
    let is_http = matches!(url.scheme_str(), Some("http" | "https"));
    let host = url
        .host()
        .filter(|host| is_http && !host.is_empty())
        .context(URL_FORM)?;
    let service = prefixed.map_or(WebhookService::at_host(host), |(service, _)| service);
    let mut parameters = form_urlencoded::parse(url.query().unwrap_or_default().as_bytes());
    let is_complete =
        url.path().ends_with("/sendMessage") && parameters.any(|(name, _)| name == "chat_id");
    ensure!(
        service != WebhookService::Telegram || is_complete,
        "Telegram's has the form https://api.telegram.org/botTOKEN/sendMessage?chat_id=CHAT"
    );
    Ok((service, url))
}

/// How long a reply asks us to wait before the next request. That is its `Retry-After` header, or
/// else the time until Discord's rate limit resets, if this request has used that limit up.
fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    let is_exhausted = number("x-ratelimit-remaining") == Some(0.0);
    let until_reset = number("x-ratelimit-reset-after").filter(|_| is_exhausted);
    let seconds = number("retry-after").or(until_reset)?;
    Duration::try_from_secs_f64(seconds.min(LONGEST_WAIT)).ok()
}

#[test]
fn a_service_is_known_by_its_host_or_a_prefix_and_no_error_quotes_a_url() {
    for (url, service) in [
        (
            "https://Discord.com/api/webhooks/1/s3cret",
            WebhookService::Discord,
        ),
        (
            "https://hooks.slack.com/services/T/B/s3cret",
            WebhookService::Slack,
        ),
        (
            "https://api.telegram.org/bot1:s3cret/sendMessage?chat_id=-7",
            WebhookService::Telegram,
        ),
        ("HTTPS://ntfy.sh/s3cret", WebhookService::Ntfy),
        (
            "NTFY+http://user:s3cret@10.0.0.2/farm",
            WebhookService::Ntfy,
        ),
        ("https://discord.com.example.org/a+b", WebhookService::Json),
    ] {
        assert_eq!(
            list(&format!("# mine\r\n\r\n {url} \r\n")).unwrap()[0].0,
            service
        );
    }
    for url in [
        "ntfy.sh/s3cret",
        "teams+https://example.org/s3cret",
        "https://example.org/s3cret and more",
        "https://api.telegram.org/bot1:s3cret/sendMessage",
        "# s3cret",
    ] {
        let message = format!("{:#}", list(url).unwrap_err());
        assert!(!message.contains("s3cret"), "{message}");
    }
}
