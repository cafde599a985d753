//! What every fuzz target does with its bytes.

use stopwatch_tui::chart::{self, Axis, Lens, Subject};
use stopwatch_tui::control::{Arming, Input, decide};
use stopwatch_tui::format::{self, Batch, Decoder, Field, Format, KeyCache, Keys};
use stopwatch_tui::naming::Overrides;
use stopwatch_tui::report::{export, picture};
use stopwatch_tui::rule::RuleOptions;
use stopwatch_tui::store::{Hints, Log};
use stopwatch_tui::verdict::{Judge, Terms, Verdict, WhatIf};

#[path = "../../tests/suite/support/frames.rs"]
pub mod frames;

fn decode(format: &mut Format, bytes: &[u8], keys: &Keys) -> Batch {
    let (mut decoder, mut batch) = (Decoder::new(keys.clone()), Batch::default());
    assert!(decoder.whole_records(format, bytes, 0, true) <= bytes.len());
    let _ = decoder.decode(format, bytes, 0, &mut batch);
    batch
}

/// Without a progress bar's share, which is meant to pass from the bar's line to the next row.
fn fields(batch: &Batch, keys: &Keys) -> Vec<Vec<(usize, Vec<u8>)>> {
    let share = KeyCache::new(keys.clone()).key(b"progress_bar_share");
    let record = |record: format::Record| {
        let bytes = |field| match field {
            Field::Number { value, .. } => value.to_bits().to_le_bytes().to_vec(),
            text => record.text(text).unwrap_or_default().to_vec(),
        };
        record
            .fields
            .iter()
            .filter(|field| field.key() != share)
            .map(|&field| (field.key().index(), bytes(field)))
            .collect()
    };
    batch.records().map(record).collect()
}

/// A decoder that has learnt from earlier lines must read each line as a fresh one does.
pub fn shortcuts_agree(mut format: Format, bytes: &[u8]) {
    let keys = Keys::default();
    let together = fields(&decode(&mut format, bytes, &keys), &keys);
    let apart =
        bytes.split_inclusive(|&byte| byte == b'\n').flat_map(|line| fields(&decode(&mut format, line, &keys), &keys));
    assert_eq!(together, apart.collect::<Vec<_>>());
}

pub fn read(mut format: Format, bytes: &[u8]) {
    let keys = Keys::default();
    judge(&decode(&mut format, bytes, &keys), keys, false);
}

/// Lets the content choose the format. `draws` goes on to a chart, a picture and a CSV.
pub fn sniff_and_read(bytes: &[u8], draws: bool) {
    let keys = Keys::default();
    if let Some(mut guess) = format::sniff(bytes, &mut KeyCache::new(keys.clone())) {
        judge(&decode(&mut guess.format, &bytes[guess.start..], &keys), keys, draws);
    }
}

fn judge(batch: &Batch, keys: Keys, draws: bool) {
    let rule = RuleOptions { patience: Some(2), ..RuleOptions::default() }.resolve().unwrap();
    let terms = Terms { rule: &rule, overrides: &Overrides::default() };
    let (mut log, mut judges) = (Log::new(keys, terms.overrides, "log", Hints::new(true)), Vec::new());
    for record in batch.records() {
        log.add(&record);
        judges.resize_with(log.runs().len(), Judge::default);
        for (judge, run) in judges.iter_mut().zip(log.runs()).rev().take(4) {
            judge.catch_up(&log, run, terms);
        }
    }
    for (run, judge) in log.runs().iter().zip(&judges).rev().take(2) {
        let mut afresh = Judge::default();
        afresh.catch_up(&log, run, terms);
        let state = |judge| {
            let verdict = Verdict::new(&log, run, terms, judge);
            let detector = verdict.detector().map(|detector| (detector.wait, detector.best, detector.first_trip));
            (verdict.watched(), verdict.evaluations(), detector, verdict.doubt())
        };
        assert_eq!(state(judge), state(&afresh), "judging row by row differs from judging at once");
        let verdict = Verdict::new(&log, run, terms, judge);
        let _ = decide(&verdict, &Arming::On, &Input { replaced: Some(&log), ..Input::default() });
        let _ = (verdict.stop(), verdict.gap(), verdict.advice(), WhatIf::new(verdict).highlights(8));
        if draws {
            let subject = Subject { is_going: true, ..Subject::of(verdict, &chart::main_panel(&verdict)) };
            let lens = Lens {
                axis: Some(Axis::ALL[batch.len() % 4]),
                log_y: batch.skipped() % 2 == 1,
                smoothing: batch.len() % 3,
                ..Lens::default()
            };
            picture::render(picture::Kind::Svg, "log", &subject, &lens).unwrap();
            let _ = chart::panels(&verdict, "");
        }
    }
    if draws {
        export::write(&mut std::io::sink(), &log).unwrap();
    }
}
