//! What `--notify` sends, and what it makes of each answer.

use std::time::Duration;

use serde_json::{Value, json};
use stopwatch_tui::control::{Notice, Webhook};

use crate::support::server::{Answer, Server};

fn notice(text: &str) -> Notice {
    Notice { event: "stopped", text: text.to_owned(), job: "runs/a.jsonl".to_owned(), host: "node7".to_owned() }
}

/// The outcome, and the seconds of each pause.
fn post(url: &str, text: &str) -> (Result<(), String>, Vec<f64>) {
    let mut pauses = Vec::new();
    let outcome = Webhook::new(url).unwrap().post(&notice(text), &mut |pause| {
        pauses.push(pause.as_secs_f64());
        true
    });
    (outcome, pauses)
}

fn body_for(text: &str) -> Value {
    let server = Server::start([]);
    post(&server.url("/"), text).0.unwrap();
    server.requests()[0].json()
}

#[test]
fn one_request_serves_slack_discord_and_ntfy() {
    let (server, text) = (Server::start([Answer::status(204)]), "stopped at epoch 8: best 0.5");
    assert_eq!(post(&server.url("/topic?a=b").replace("//", "//me:pw@"), text), (Ok(()), vec![]));
    let [request] = &server.requests()[..] else { panic!("not one request") };
    assert_eq!(request.line(), "POST /topic?a=b HTTP/1.1");
    assert_eq!(
        ["content-type", "authorization", "x-template", "x-title", "x-message"].map(|name| request.header(name)),
        ["application/json", "Basic bWU6cHc=", "yes", "{{.title}}", "{{.message}}"].map(Some)
    );
    let expected = json!({
        "event": "stopped", "job": "runs/a.jsonl", "host": "node7",
        "title": "stopped: runs/a.jsonl on node7", "message": text,
        "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
        "content": text, "allowed_mentions": { "parse": [] }, "flags": 4,
    });
    assert_eq!(request.json(), expected);
}

#[test]
fn text_from_a_log_stays_text() {
    let body = body_for("<!here> & @all [a](x://b) *c_d*\x1b\n- e-f\n1. g 0.5");
    assert_eq!(body["message"], "<!here> & @all [a](x://b) *c_d*\u{fffd}\n- e-f\n1. g 0.5");
    assert_eq!(body["text"], "&lt;!here&gt; &amp; @all [a](x://b) *c_d*\u{fffd}\n- e-f\n1. g 0.5");
    assert_eq!(body["content"], "\\<!here\\> & \\@all \\[a\\](x\\://b) \\*c\\_d\\*\u{fffd}\n\\- e-f\n1\\. g 0.5");
}

#[test]
fn a_long_message_is_cut_between_escapes() {
    let body = body_for(&"<".repeat(5000));
    assert_eq!(body["message"], "<".repeat(1997) + "…");
    assert_eq!(body["text"], "&lt;".repeat(499) + "…");
    assert_eq!(body["content"], "\\<".repeat(998) + "…");
}

#[test]
fn each_answer_is_retried_or_not_as_it_deserves() {
    let limited = |headers: &[&str], body| vec![Answer::with(429, headers, body)];
    let dates = ["Date: Sun, 06 Nov 1994 08:49:07 GMT", "Retry-After: Sun, 06 Nov 1994 08:49:37 GMT"];
    // A name, the answers, the pauses between them, and the error.
    let cases: [(_, _, &[f64], _); 12] = [
        ("passing faults", vec![Answer::status(503), Answer::HangUp, Answer::status(408)], &[1.0, 2.0, 4.0], None),
        ("a bound", vec![Answer::status(500); 9], &[1.0, 2.0, 4.0, 8.0, 16.0], Some("500 Internal Server Error")),
        ("no pause named", limited(&[], "slow down"), &[1.0], None),
        ("seconds", limited(&["Retry-After: 30"], ""), &[30.0], None),
        ("a date", limited(&dates, ""), &[30.0], None),
        ("in the body", limited(&[], r#"{"retry_after": 2.5}"#), &[2.5], None),
        ("nonsense", limited(&["Retry-After: -inf"], ""), &[1.0], None),
        ("too long", limited(&["Retry-After: 3600"], ""), &[], Some("a pause of 1 h")),
        ("refused", vec![Answer::with(404, &[], "no /secret here")], &[], Some("404 Not Found")),
        ("moved", vec![Answer::with(307, &["Location: /secret2"], "")], &[], Some("redirects")),
        ("no HTTP", vec![Answer::Bytes("secret\r\n\r\n".to_owned()); 6], &[1.0, 2.0, 4.0, 8.0, 16.0], Some("not HTTP")),
        ("dropped", vec![Answer::HangUp; 6], &[1.0, 2.0, 4.0, 8.0, 16.0], Some("connection failed")),
    ];
    for (name, script, expected_pauses, expected_error) in cases {
        let server = Server::start(script);
        let (outcome, pauses) = post(&server.url("/secret?secret").replace("//", "//secret:secret@"), "text");
        assert_eq!((&pauses[..], server.requests().len()), (expected_pauses, pauses.len() + 1), "{name}");
        match (outcome, expected_error) {
            (Ok(()), None) => {}
            (Err(why), Some(words)) => assert!(why.contains(words) && !why.contains("secret"), "{name}: {why}"),
            (outcome, _) => panic!("{name}: {outcome:?}"),
        }
    }
}

#[test]
fn a_silent_receiver_times_out_and_the_caller_can_give_up() {
    let server = Server::start([Answer::Silence]);
    let webhook = Webhook::new(&server.url("/")).unwrap().with_timeout(Duration::from_millis(50));
    assert_eq!(webhook.post(&notice("text"), &mut |_| false).unwrap_err(), "the receiver did not answer in time");
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    for url in ["", "secret", "host/secret", "ftp://host/secret", "https:///secret", "http://host/a secret"] {
        assert!(Webhook::new(url).is_err_and(|why| !why.contains("secret")), "{url}");
    }
}
