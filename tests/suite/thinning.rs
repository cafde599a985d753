//! The thinning of a trainer's output: what passes, what is dropped, and that a reader cannot tell.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::Value;
use stopwatch_tui::format::{Batch, Decoder, Format, KeyCache, Keys, Record};
use stopwatch_tui::process::Thinner;

use crate::support::{Folder, project};

const TICK: Duration = Duration::from_millis(100);

/// A thinner on a clock of its own.
struct Pipe {
    thinner: Thinner,
    now: Instant,
    out: Vec<u8>,
}

impl Pipe {
    fn new() -> Self {
        Self { thinner: Thinner::default(), now: Instant::now(), out: Vec::new() }
    }

    fn push(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.thinner.push(bytes.as_ref(), self.now, &mut self.out);
        self
    }

    fn wait(&mut self, time: Duration) -> &mut Self {
        self.now += time;
        if self.thinner.due().is_some_and(|due| due <= self.now) {
            self.push("");
            assert!(self.thinner.due().is_none_or(|due| due > self.now));
        }
        self
    }

    fn finish(&mut self) -> &mut Self {
        self.thinner.finish(&mut self.out);
        self
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.out).into_owned()
    }
}

/// What real trainers printed to a pipe.
fn outputs() -> Vec<(String, Vec<u8>)> {
    let bars = fs::read_dir(project("tests/data/bars")).unwrap().map(|entry| entry.unwrap().path());
    let logs = fs::read_dir(project("tests/data/logs")).unwrap().map(|entry| entry.unwrap().path().join("train.log"));
    bars.chain(logs).filter_map(|path| Some((path.display().to_string(), fs::read(path).ok()?))).collect()
}

/// The numbers of each record in the lines that have ended since `read`.
fn new_records(bytes: &[u8], read: &mut usize) -> Vec<Vec<Option<u64>>> {
    let end = bytes.iter().rposition(|byte| b"\r\n".contains(byte)).map_or(0, |last| last + 1);
    let lines = &bytes[std::mem::replace(read, end)..end];
    let (mut batch, keys) = (Batch::default(), Keys::default());
    Decoder::new(keys.clone()).decode(&mut Format::Console, lines, 0, &mut batch).unwrap();
    // It depends on where the bytes are cut. The plan that comes of it is held against the raw one's in `verdict`.
    let share = KeyCache::new(keys).key(b"progress_bar_share");
    let numbers = |record: Record| {
        let own = record.fields.iter().filter(|field| field.key() != share);
        own.map(|&field| record.number(field).map(f64::to_bits)).collect()
    };
    batch.records().map(numbers).collect()
}

/// All that `check` says, apart from what it says of the lines.
fn verdict(bytes: &[u8]) -> Value {
    let mut report = Folder::with("train.log", bytes).check("-p 3 train.log");
    for field in ["skipped_lines", "notices", "diagnostics"] {
        report[field].take();
    }
    report
}

#[test]
fn ordinary_output_passes_at_once_and_unchanged() {
    let text = "one\n\n  two \r\n\r\n\x1b[1mbold\x1b[0m\n\0\u{fffd}\nloss 0.5 at 3it/s\nloss 0.5 at 3it/s\nContinue? ";
    let mut pipe = Pipe::new();
    for end in 1..=text.len() {
        assert_eq!(pipe.push(&text.as_bytes()[end - 1..end]).out, text.as_bytes()[..end]);
    }
    assert_eq!(pipe.thinner.due(), None);
}

#[test]
fn a_bar_keeps_its_first_and_last_states() {
    let cases = [
        ("\r1%|\r2%|\r3%|\n", "\r1%|\r3%|\n"),
        ("1%|\r2%|\r3%|\r\n", "1%|\r3%|\r\n"),
        ("1%|\r2%|\r3%|", "1%|\r3%|"),
        ("1%|\r2%|\r   \rwarning\n", "1%|\r\x1b[K\rwarning\n"),
        ("1\x082\x083\x084\x085\n", "1\x084\x085\n"),
        ("a\n\r1%|\x1b[A\n\r2%|\x1b[A\n\r3%|\x1b[A\rb\n", "a\n\r1%|\x1b[A\n3%|\x1b[A\rb\n"),
    ];
    for (raw, thin) in cases {
        assert_eq!(Pipe::new().push(raw).finish().text(), thin);
    }
}

#[test]
fn a_prompt_or_an_object_that_takes_the_place_of_a_bar_is_not_left_waiting() {
    assert!(Pipe::new().push("1%|\r2%|\rContinue? ").wait(TICK).text().ends_with("Continue? "));
    assert!(Pipe::new().push("1%|\r2%|\r{\"val_loss\": 0.5}").text().ends_with("0.5}"));
}

#[test]
fn what_the_users_pattern_matches_is_kept() {
    let mut pipe = Pipe { thinner: Thinner::with_pattern(r"v=(?P<val_loss>\d)".parse().ok()), ..Pipe::new() };
    assert_eq!(pipe.push("1%|\r2%| v=7\r3%|\r4%|\n").text(), "1%|\r2%| v=7\r4%|\n");
}

#[test]
fn redraws_cost_a_few_megabytes_a_day_and_are_never_silent_for_long() {
    let redraws: [fn(usize) -> String; 7] = [
        |n| format!("\rEpoch 1:  12%|█▏        | {n}/300000 [00:01<00:09, 9.8it/s, loss=0.{n}, val_loss=0.5]"),
        |n| format!("\rEpoch 1: {n}it [00:01, 9.8it/s, loss=0.{n}, val_loss=0.5]"),
        |n| format!("\n\rtrain:  12%|█▏        | {n}/300000 [00:01<00:09, 9.8it/s]\x1b[A"),
        |n| format!("{}\r{n}/Unknown 5s 40ms/step - loss: 0.{n}", "\x08".repeat(40)),
        |n| format!("\r\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2KProgress\nepochs ━━━ 20% 0:00:{n}\ntrain ━━━ {n}/300000"),
        |n| format!("\rworking {n}"),
        |n| format!("\x08\x08\x08\x08\x08{n:5}"),
    ];
    for redraw in redraws {
        let mut pipe = Pipe::new();
        for half_minute in 0..10 {
            let before = pipe.out.len();
            (0..300).for_each(|n| _ = pipe.push(redraw(half_minute * 300 + n)).wait(TICK));
            assert!(pipe.out.len() > before, "{:?}", redraw(0));
        }
        assert!(pipe.out.len() < 2_000_000 / (24 * 12), "{:?}: {}", redraw(0), pipe.out.len());
    }
}

#[test]
fn evaluations_in_redraws_pass_at_once() {
    for redraw in ["val_loss 0.{}", "{}it [00:01, 9it/s, val_loss=0.{}]", "100%|█| 9/9 [00:01, 9it/s, loss=0.{}]"] {
        let (mut pipe, mut read) = (Pipe::new(), 0);
        for n in 1..5 {
            let line = redraw.replace("{}", &n.to_string()) + "\r";
            let expected = new_records(line.as_bytes(), &mut 0);
            assert!(!expected.is_empty() && new_records(&pipe.push(&line).out, &mut read) == expected, "{line}");
        }
    }
}

/// Pieces of every sort, in an order that no trainer would print.
#[test]
fn no_mixture_loses_or_invents_a_row() {
    let parts = [
        "\r",
        "\r",
        "\n",
        "\r\n",
        "\x1b[A",
        "\x1b[3A",
        "\x1b[2K",
        "\x08\x08",
        "  ",
        " note ",
        " val_loss 0.5 ",
        "\r 5%| loss=1",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let (mut pipe, mut raw) = (Pipe::new(), String::new());
        for part in std::iter::repeat_with(|| parts[random.usize(..parts.len())]).take(24).collect::<Vec<_>>() {
            raw += part;
            pipe.push(part).wait(Duration::from_secs(random.u64(..8)));
        }
        assert_eq!(new_records(&pipe.out, &mut 0), new_records(raw.as_bytes(), &mut 0), "{raw:?}\n{:?}", pipe.text());
    }
}

#[test]
fn a_line_without_end_is_not_held() {
    let mut pipe = Pipe::new();
    (0..100).for_each(|_| _ = pipe.push("1%|\r").push("x".repeat(30_000)).push("\x1b[99999999999999999999A"));
    assert!(pipe.out.len() > 3_000_000);
}

#[test]
fn real_output_gives_each_record_at_the_same_byte_however_it_is_cut() {
    for (name, raw) in outputs() {
        // Byte by byte with no time passing, and then in pieces with pauses of any length.
        for (longest, pause) in [(1, 0), (300, 200), (300, 30_000)] {
            let (mut pipe, mut random) = (Pipe::new(), fastrand::Rng::with_seed(1));
            let (mut at, mut raw_read, mut thin_read) = (0, 0, 0);
            while at < raw.len() {
                let piece = &raw[at..raw.len().min(at + random.usize(1..=longest))];
                pipe.push(piece);
                at += piece.len();
                if piece.iter().any(|byte| b"\r\n".contains(byte)) {
                    let expected = new_records(&raw[..at], &mut raw_read);
                    assert_eq!(new_records(&pipe.out, &mut thin_read), expected, "{name}, at byte {at}");
                }
                pipe.wait(Duration::from_millis(random.u64(..=pause)));
            }
        }
    }
}

#[test]
fn real_output_shrinks_and_keeps_its_verdict() {
    for (name, raw) in outputs() {
        let mut pipe = Pipe::new();
        pipe.push(&raw).finish();
        assert_eq!(verdict(&pipe.out), verdict(&raw), "{name}");
        assert!(pipe.out.len() < raw.len() * 2 / 3 || !name.contains("data/bars"), "{name}: {}", pipe.out.len());
    }
}
