//! One message for many alerts, in the form that each service takes.

use serde_json::json;
use url::Url;

use crate::report::{AlertEntry, Report};
use crate::store::{Alert, Channel, Delivery};
use crate::task::WebhookFormat;

/// ntfy makes an attachment of a message over 4,096 bytes, and Teams refuses one over 28 KB.
const MAX_NTFY_BYTES: usize = 3_500;
const MAX_CHAT_BYTES: usize = 12_000;
const MAX_TEAMS_LINES: usize = 60;
const MAYBE_SENT: &str = "(This may have been sent before.)";

/// The alerts that one channel has yet to get.
pub struct Digest<'a> {
    pub alerts: Vec<&'a Alert>,
    pub channel: Channel,
    pub report: &'a Report,
}

pub fn format_for(url: &Url) -> WebhookFormat {
    let host = url.host_str().unwrap_or_default();
    let is_under = |domain: &str| {
        host.strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.'))
    };
    if is_under("slack.com") {
        WebhookFormat::Slack
    } else if ["logic.azure.com", "powerplatform.com", "webhook.office.com"]
        .into_iter()
        .any(is_under)
    {
        WebhookFormat::Teams
    } else if host.starts_with("ntfy.") {
        WebhookFormat::Ntfy
    } else {
        WebhookFormat::Json
    }
}

impl Digest<'_> {
    pub fn title(&self) -> String {
        let count = self.alerts.len();
        format!("{count} {} from {}", if count == 1 { "alert" } else { "alerts" }, self.report.task)
    }

    fn is_in_doubt(&self, alert: &Alert) -> bool {
        alert.delivery.get(&self.channel) == Some(&Delivery::InDoubt)
    }

    /// The title, as many alerts as fit, and how the run stands.
    fn lines(&self, max_lines: usize, max_bytes: usize) -> Vec<String> {
        let (mut lines, mut bytes) = (vec![self.title()], 0);
        for alert in self.alerts.iter().take(max_lines) {
            let line = match self.is_in_doubt(alert) {
                true => format!("{} {MAYBE_SENT}", alert.text),
                false => alert.text.clone(),
            };
            bytes += line.len() + 1;
            if bytes > max_bytes {
                break;
            }
            lines.push(line);
        }
        if let Some(next) = self.alerts.get(lines.len() - 1) {
            let more = self.alerts.len() + 1 - lines.len();
            lines.push(format!("And {more} more: counterfoil alerts -r {}", next.run_id));
        }
        lines.push(self.report.headline());
        lines
    }

    pub fn text(&self) -> String {
        self.lines(usize::MAX, usize::MAX).join("\n") + "\n"
    }

    /// The content type and the body.
    pub fn request(&self, format: WebhookFormat) -> (&'static str, String) {
        let chat_text = || self.lines(usize::MAX, MAX_CHAT_BYTES).join("\n");
        let body = match format {
            WebhookFormat::Ntfy => {
                return (
                    "text/plain; charset=utf-8",
                    self.lines(usize::MAX, MAX_NTFY_BYTES).join("\n"),
                );
            }
            // Unescaped, a product called `<!channel>` would notify everyone.
            WebhookFormat::Slack => {
                json!({ "text": quick_xml::escape::partial_escape(chat_text()) })
            }
            WebhookFormat::Teams => {
                // A `TextRun` is not read as Markdown, as a `TextBlock` would be.
                let blocks = self.lines(MAX_TEAMS_LINES, MAX_CHAT_BYTES).into_iter().map(|line| {
                    json!({ "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": line }] })
                });
                let card = json!({ "type": "AdaptiveCard", "version": "1.2", "body": Vec::from_iter(blocks) });
                let attachment = json!({ "contentType": "application/vnd.microsoft.card.adaptive", "content": card });
                json!({ "type": "message", "attachments": [attachment] })
            }
            WebhookFormat::Json => {
                let alerts = self.alerts.iter().map(|alert| {
                    let AlertEntry { alert: name, key, text, run_id, at, .. } = (*alert).clone().into();
                    let (key, again) = (crate::credentials::without_url_passwords(&key), self.is_in_doubt(alert));
                    json!({ "alert": name, "key": key, "text": text, "run_id": run_id, "at": at, "maybe_sent_before": again })
                });
                json!({ "text": chat_text(), "alerts": Vec::from_iter(alerts) })
            }
        };
        ("application/json", body.to_string())
    }
}
