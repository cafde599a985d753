//! Seeded properties of the rule.

use clap::ValueEnum;
use fastrand::Rng;
use serde_json::{Value, json};
use stopwatch_tui::monitor::Settings;
use stopwatch_tui::naming::{Mode, Overrides};
use stopwatch_tui::rule::{Detector, Rule, RuleName, RuleOptions};
use stopwatch_tui::source::LogPath;
use stopwatch_tui::verdict::{Verdict, WhatIf};

use crate::support::{Folder, LOG, Watcher, assert_has, rows, settings};

fn curve(random: &mut Rng, length: usize) -> Vec<f64> {
    let value = |at: usize| {
        if random.u8(..40) == 0 { f64::NAN } else { (20.0 / (at as f64 + 4.0) + random.f64() * 8.0).round() / 8.0 }
    };
    (0..length).map(value).collect()
}

fn any_settings(random: &mut Rng) -> Settings {
    let name = random.choice(RuleName::value_variants()).copied();
    let takes_delta = !matches!(name, Some(RuleName::Catboost | RuleName::TBoost));
    let options = RuleOptions {
        rule: name,
        patience: Some(random.i64(1..8)),
        min_delta: (takes_delta && random.bool()).then_some(0.125),
        adaptive: (random.u8(..3) == 0).then(|| "0.5".parse().unwrap()),
        adaptive_floor: Some(2),
        start_from: Some(random.i64(0..3)),
        baseline: (random.u8(..4) == 0).then_some(0.7),
        target: (random.u8(..6) == 0).then_some(0.1),
        diverge: (random.u8(..6) == 0).then_some(1.5),
        ..RuleOptions::default()
    };
    let mut settings = Settings { rule: options.resolve().unwrap(), ..settings(1, false) };
    settings.overrides.mode = random.choice([Mode::Min, Mode::Max]);
    settings
}

#[test]
fn feeding_one_at_a_time_equals_judging_at_once() {
    let mut random = Rng::with_seed(11);
    for _ in 0..300 {
        let (folder, settings) = (Folder::with(LOG, ""), any_settings(&mut random));
        let open = || Watcher::new(LogPath::file(folder.path(LOG)), &settings);
        let mut live = open();
        for (at, value) in curve(&mut random, 30).into_iter().enumerate() {
            folder.append(
                LOG,
                rows(at + 1, &[value]) + if random.u8(..20) == 0 { "{\"event\": \"reset\"}\n" } else { "" },
            );
            live.poll();
        }
        assert_eq!(live.report(), open().report());
    }
}

fn outcomes(verdict: Verdict) -> serde_json::Value {
    let whatif = WhatIf::new(verdict);
    (1..=whatif.last_patience()).map(|patience| json!(whatif.outcome(patience))).collect()
}

#[test]
fn the_sweep_follows_a_run_that_steps_back() {
    let mut random = Rng::with_seed(16);
    for _ in 0..100 {
        let (folder, settings) = (Folder::with(LOG, ""), any_settings(&mut random));
        let open = || Watcher::new(LogPath::file(folder.path(LOG)), &settings);
        let (mut live, mut next) = (open(), 1);
        for _ in 0..4 {
            let values = curve(&mut random, 15);
            folder.append(LOG, rows(next, &values));
            next += random.usize(5..=values.len());
            live.poll();
            assert_eq!(outcomes(live.status().latest().unwrap()), outcomes(open().status().latest().unwrap()));
        }
    }
}

#[test]
fn a_replay_shows_each_moment_as_it_stood() {
    let mut random = Rng::with_seed(12);
    let (values, settings) = (curve(&mut random, 5000), settings(40, false));
    // What later rows prove of earlier ones holds in a replay too.
    let settings = Settings { overrides: Overrides { trust_curve: true, ..Overrides::default() }, ..settings };
    let open = |length: usize| {
        let folder = Folder::with(LOG, rows(1, &values[..length]));
        Watcher::new(LogPath::file(folder.path(LOG)), &settings)
    };
    let whole = open(values.len());
    for length in [1, 2, 700, 2047, 2048, 2049, 4096, 4999] {
        let state = |watcher: &Watcher| {
            let verdict = watcher.status().latest().unwrap().after(length);
            json!([verdict.wait(), verdict.best(), verdict.stop(), verdict.newest(), outcomes(verdict)])
        };
        assert_eq!(state(&whole), state(&open(length)));
    }
}

#[test]
fn the_sweep_agrees_with_each_patience_under_every_rule() {
    let mut random = Rng::with_seed(13);
    for _ in 0..150 {
        let (folder, mut settings) = (Folder::with(LOG, rows(1, &curve(&mut random, 40))), any_settings(&mut random));
        let swept = Watcher::new(LogPath::file(folder.path(LOG)), &settings);
        let whatif = WhatIf::new(swept.status().latest().unwrap());
        for patience in 1..=whatif.last_patience() + 1 {
            settings.rule.patience = patience;
            let alone = Watcher::new(LogPath::file(folder.path(LOG)), &settings);
            let (verdict, outcome) = (alone.status().latest().unwrap(), whatif.outcome(patience));
            let kept = verdict.stop().map_or(verdict.best(), |stop| stop.best);
            assert_eq!(
                json!([outcome.stop, outcome.best]),
                json!([verdict.stop().map(|stop| stop.at), kept]),
                "{:?}",
                settings.rule
            );
        }
    }
}

#[test]
fn skipping_long_waits_changes_neither_the_verdict_nor_the_sweep() {
    let mut random = Rng::with_seed(15);
    for _ in 0..200 {
        let mut settings = any_settings(&mut random);
        (settings.rule.patience, settings.rule.adaptive_floor) = (random.usize(1..1500), random.usize(1..900));
        let rare = |random: &mut Rng| [f64::NAN, 2.0, random.f64() * 0.5, 1.0 + random.f64() * 0.4][random.usize(..4)];
        let values: Vec<_> = (0..3000)
            .map(|_| if random.u16(..900) == 0 { rare(&mut random) } else { 0.6 + f64::from(random.u8(..4)) / 16.0 })
            .collect();
        let folder = Folder::with(LOG, rows(1, &values));
        let watcher = Watcher::new(LogPath::file(folder.path(LOG)), &settings);
        let verdict = watcher.status().latest().unwrap();
        let plainly = |patience| {
            let mut detector = Detector::new(Rule { patience, ..settings.rule }, verdict.mode().unwrap());
            values.iter().for_each(|&value| detector.feed(value));
            detector
        };
        let state = |detector: Detector| {
            (
                detector.wait,
                detector.best,
                detector.optimum,
                detector.tripped,
                detector.first_trip,
                detector.longest_recovery,
            )
        };
        assert_eq!(state(verdict.detector().unwrap()), state(plainly(settings.rule.patience)));
        let sweep = verdict.patiences();
        for patience in (1..=sweep.last_patience() + 1).step_by(37) {
            assert_eq!(sweep.trip(patience), plainly(patience).first_trip, "{patience} under {:?}", settings.rule);
        }
    }
}

#[test]
fn whatif_at_a_patience_equals_check_with_it() {
    let mut random = Rng::with_seed(14);
    for rule in ["classic", "keras --min-delta 0.1", "transformers", "t-boost"] {
        let folder = Folder::with(LOG, rows(1, &[&[2.0][..], &curve(&mut random, 25)].concat()));
        let study: Value = serde_json::from_str(&folder.run(&format!("whatif {LOG} --json --rule {rule}")).1).unwrap();
        for outcome in study["runs"][0]["outcomes"].as_array().unwrap() {
            let found = folder.check(&format!("{LOG} --rule {rule} --patience {}", outcome["patience"]));
            let kept = if outcome["stop"].is_null() { "best" } else { "stop.best" };
            assert_has(&found, json!({"stop.evaluation": outcome["stop"]["evaluation"], kept: outcome["best"]}));
        }
    }
}
