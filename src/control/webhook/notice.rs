//! One JSON body that Slack, Discord and ntfy each show as plain text. Each has a field that the others ignore.

use serde_json::json;

use crate::text;

/// Discord takes 2,000 characters, and ntfy 4,096 bytes. Counting bytes keeps within both.
const MESSAGE_BYTES: usize = 2000;
const TITLE_BYTES: usize = 200;
/// Discord's flag for a message without link previews.
const SUPPRESS_EMBEDS: u8 = 1 << 2;

#[derive(Clone, Debug)]
pub struct Notice {
    pub event: &'static str,
    /// The whole message. Slack and Discord show nothing else.
    pub text: String,
    pub job: String,
    pub host: String,
}

impl Notice {
    /// ntfy would show the JSON itself, unless given templates to fill from it.
    pub(super) const HEADERS: [(&str, &str); 4] = [
        ("Content-Type", "application/json"),
        ("X-Template", "yes"),
        ("X-Title", "{{.title}}"),
        ("X-Message", "{{.message}}"),
    ];

    pub(super) fn to_json(&self) -> String {
        let message = self.text.lines().map(text::printable).collect::<Vec<_>>().join("\n");
        let (job, host) = (text::printable(&self.job), text::printable(&self.host));
        let title = format!("{}: {} on {host}", self.event, text::keep_path_end(&job, 40));
        let body = json!({
            "event": self.event,
            "job": job,
            "host": host,
            // For ntfy, and for a program.
            "title": fit(title.chars().map(String::from), TITLE_BYTES),
            "message": fit(message.chars().map(String::from), MESSAGE_BYTES),
            // For Slack.
            "text": fit(message.chars().map(escape_for_slack), MESSAGE_BYTES),
            "mrkdwn": false,
            "unfurl_links": false,
            "unfurl_media": false,
            // For Discord.
            "content": fit(escape_for_discord(&message), MESSAGE_BYTES),
            "allowed_mentions": { "parse": [] },
            "flags": SUPPRESS_EMBEDS,
        });
        body.to_string()
    }
}

/// Joins as many pieces as there is room for, so that no escape is cut in two.
fn fit(pieces: impl Iterator<Item = String>, bytes: usize) -> String {
    let mut joined = String::new();
    for piece in pieces {
        if joined.len() + piece.len() + '…'.len_utf8() > bytes {
            return joined + "…";
        }
        joined += &piece;
    }
    joined
}

fn escape_for_slack(c: char) -> String {
    match c {
        '&' => "&amp;".to_owned(),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        _ => c.to_string(),
    }
}

fn escape_for_discord(message: &str) -> impl Iterator<Item = String> {
    message.char_indices().map(|(at, c)| {
        let (before, after) =
            (message[..at].rsplit('\n').next().unwrap_or_default().trim(), &message[at + c.len_utf8()..]);
        let is_markup = match c {
            '\\' | '*' | '_' | '~' | '`' | '|' | '<' | '>' | '[' | ']' | '#' | '@' => true,
            // A link, or an emoji's name.
            ':' => !after.starts_with(' '),
            // The mark of a list.
            '-' => before.is_empty(),
            '.' => after.starts_with(' ') && before.bytes().all(|byte| byte.is_ascii_digit()),
            _ => false,
        };
        if is_markup { format!("\\{c}") } else { c.to_string() }
    })
}
