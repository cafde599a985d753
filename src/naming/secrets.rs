//! Which settings are secrets. The Python package's `_params.py` judges them alike.

use std::sync::LazyLock;

use regex::Regex;

use super::{WORDS, Word, is_in, tables, words};

const ANYWHERE: [&str; 5] = ["secret", "passw", "passphrase", "pwd", "credential"];
/// Only of text, and not before these letters: `max_tokens` is a number, and `tokenizer` a name.
const OF_TEXT: [(&str, &[&str]); 10] = [
    ("token", &["is", "iz"]),
    ("key", &["point", "word"]),
    ("auth", &[]),
    ("bearer", &[]),
    ("cookie", &[]),
    ("webhook", &[]),
    ("dsn", &[]),
    ("signature", &[]),
    ("notify", &[]),
    ("connection_str", &[]),
];

/// As a name's last word. `first_pass_lr` is none.
const LAST_WORDS: &str = "pass pat";
const SHORTEST_VALUE: usize = 12;
/// What is a secret under any name: a chat's webhook, a header's token, or a key with its service's prefix.
static SECRET_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"hooks\.slack\.com/|/webhooks?/|webhook\.office\.com/|ntfy\.sh/|api\.telegram\.org/bot|Bearer |Basic [A-Za-z0-9+/]{12}|(^|[^A-Za-z0-9])(hf_[A-Za-z0-9]{30}|sk-[A-Za-z0-9_-]{20}|gh[opsu]_[A-Za-z0-9]{20}|github_pat_|xox[abp]-|AKIA[A-Z0-9]{16})";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whatever its value is.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ANYWHERE.iter().any(|part| name.contains(part))
}

/// A key may be all digits, so `api_key` is one and `num_key_value_heads` is not.
pub fn is_secret_number(name: &str) -> bool {
    let last = words(name).into_iter().rfind(|word| word.parse::<u64>().is_err());
    is_secret_name(name) || last.is_some_and(|last| is_in(tables::SECRETS, &last) || is_in("key token auth", &last))
}

/// Also `https://user:pass@host`, `?sig=...`, `Password=...` and `--api-key`.
pub fn is_secret_text(name: &str, text: &str) -> bool {
    let is_outside = |c: char| !(c.is_alphanumeric() || c == '_' || c == '-');
    let has_user = |url: &str| url.split(char::is_whitespace).next().is_some_and(|url| url.contains('@'));
    let assigned = text.rsplit('=').skip(1).filter_map(|before| before.trim_end().rsplit(is_outside).next());
    let flags = text.split(is_outside).filter(|word| word.contains("--"));
    text.split("://").skip(1).any(has_user)
        || assigned.chain(flags).chain([name]).any(names_secret_text)
        || (text.len() >= SHORTEST_VALUE && SECRET_VALUE.is_match(text))
}

fn names_secret_text(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_author = |rest: &str| matches!(rest.split(['.', '-']).next(), Some("or" | "ors"));
    let has = |&(part, harmless): &(&str, &[&str])| {
        let mut rests = name.split(part).skip(1);
        rests.any(|rest| !(harmless.iter().any(|start| rest.starts_with(start)) || (part == "auth" && is_author(rest))))
    };
    let last = name.rsplit(['_', '.', '-', '/']).next().unwrap_or_default();
    name == "sig" || is_in(LAST_WORDS, last) || is_secret_name(&name) || OF_TEXT.iter().any(has)
}

/// Among a row's measurements, where `secret_psnr` and `ms_per_token` are series, and `hf_token` is none.
pub(super) fn is_credential(words: &[String]) -> bool {
    let is_named = match words {
        [.., owner, last] if is_in("key token", last) => is_in(tables::KEY_OWNERS, owner),
        [.., last] => is_in(tables::SECRETS, last),
        [] => false,
    };
    is_named && !words.iter().any(|word| matches!(WORDS.get(word.as_str()), Some(Word::Metric { .. })))
}
