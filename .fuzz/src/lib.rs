//! What every fuzz target does with its bytes.

use stopwatch_tui::chart::{self, Axis, Lens, Subject};
use stopwatch_tui::format::{self, Batch, Decoder, Field, Format, KeyCache, Keys};
use stopwatch_tui::report::{export, picture};
use stopwatch_tui::rule::RuleOptions;
use stopwatch_tui::store::{Log, Overrides};
use stopwatch_tui::verdict::{Judge, Verdict, WhatIf};

#[path = "../../tests/suite/support/frames.rs"]
pub mod frames;

fn decode(format: &mut Format, bytes: &[u8], keys: &Keys) -> Batch {
    let (mut decoder, mut batch) = (Decoder::new(keys.clone()), Batch::default());
    assert!(decoder.whole_records(format, bytes, 0, true) <= bytes.len());
    let _ = decoder.decode(format, bytes, 0, &mut batch);
    batch
}

fn fields(batch: &Batch) -> Vec<Vec<(usize, Vec<u8>)>> {
    let record = |record: format::Record| {
        let bytes = |field| match field {
            Field::Number { value, .. } => value.to_bits().to_le_bytes().to_vec(),
            text => record.text(text).unwrap_or_default().to_vec(),
        };
        record.fields.iter().map(|&field| (field.key().index(), bytes(field))).collect()
    };
    batch.records().map(record).collect()
}

/// A decoder that has learnt from earlier lines must read each line as a fresh one does.
pub fn shortcuts_agree(mut format: Format, bytes: &[u8]) {
    let keys = Keys::default();
    let together = fields(&decode(&mut format, bytes, &keys));
    let apart = bytes.split_inclusive(|&byte| byte == b'\n').flat_map(|line| fields(&decode(&mut format, line, &keys)));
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
    let (mut log, mut judges) = (Log::new(keys, Overrides::default(), "log"), Vec::new());
    for record in batch.records() {
        log.add(record, false);
        let (watched, mode) = (log.catalog.choice.watched, log.mode());
        judges.resize_with(log.runs.len(), Judge::default);
        for (judge, run) in judges.iter_mut().zip(&mut log.runs).rev().take(4) {
            let unchanged = run.take_unchanged();
            judge.catch_up(run, watched, &rule, mode, unchanged);
        }
    }
    let _ = (log.doubt(), log.stand_in(), log.is_continued_by(&log));
    for (run, judge) in log.runs.iter().zip(&judges).rev().take(2) {
        let verdict = Verdict::new(&log, run, &rule, judge);
        let afresh = judge.trial(run, verdict.watched, &rule, verdict.mode);
        let state = |judge: &Judge| {
            judge.after(run, usize::MAX).map(|detector| (detector.wait, detector.best, detector.first_trip))
        };
        assert_eq!(state(judge), state(&afresh), "judging row by row differs from judging at once");
        let _ = (verdict.stop(), verdict.gap(), verdict.advice(), verdict.hold(), WhatIf::new(verdict).highlights(8));
        if draws {
            let subject = Subject { is_going: true, ..Subject::of(verdict, &chart::main_panel(&verdict)) };
            let lens = Lens {
                axis: Some(Axis::ALL[batch.len() % 4]),
                log_y: batch.skipped % 2 == 1,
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
