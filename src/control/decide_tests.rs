//! A case for each line of the gate, under patience 2.

use super::*;
use crate::naming::Overrides;
use crate::rule::RuleOptions;
use crate::store::sample::{self, epochs};
use crate::verdict::{Judge, Terms};

fn answer(rows: &str, arming: Option<Arming>, input: &Input) -> &'static str {
    let (log, overrides) = (sample::log(rows), Overrides::default());
    let rule = RuleOptions { patience: Some(2), ..RuleOptions::default() }.resolve().unwrap();
    let (run, terms) = (log.runs().last().unwrap(), Terms { rule: &rule, overrides: &overrides });
    let judge = Judge::default().trial(&log, run, terms);
    let verdict = Verdict::new(&log, run, terms, &judge);
    match decide(&verdict, &arming.unwrap_or_else(|| Arming::asked(Some(&verdict), None)), input) {
        Decision::Continue => "continue",
        Decision::Stop(_) => "stop",
        Decision::Held(why) => why.code(),
    }
}

#[test]
fn the_log_decides() {
    let tripped = epochs("0.9 0.5 0.6 0.7");
    for (what, rows, expected) in [
        ("tripped at a new evaluation", tripped.clone(), "stop"),
        ("one miss short", epochs("0.9 0.5 0.6"), "continue"),
        ("recovered", epochs("0.9 0.5 0.6 0.7 0.4"), "continue"),
        ("tripped by a step back", format!("{} | epoch 5 loss 0.3", epochs("0.9 0.5 0.6 0.7 0.4 0.3")), "continue"),
        ("tripped before a new start", format!("{tripped} | start"), "continue"),
        ("a guessed metric", tripped.replace("val_", "test_"), "test-series"),
        ("rows of no bag", format!("bag a epoch 1 val_loss 0.5 | {tripped}"), "unnamed-bag"),
        ("an evaluation that goes back", format!("{tripped} | epoch 0 val_loss 2"), "stepping-back"),
        ("a history logged again", format!("{} | {tripped}", epochs("0.9 0.5 0.6 0.7 0.4")), "replay"),
        (
            "a seeded re-run, declared",
            format!("{} | start resume false | {tripped}", epochs("0.9 0.5 0.6 0.7 0.4")),
            "stop",
        ),
        ("a seeded re-run that never recovered", format!("{} | {tripped}", epochs("0.9 0.5 0.6 0.7 0.8")), "stop"),
        ("a curve in doubt", epochs("0.01 0.9 0.8"), "stands-apart"),
        ("the same from a callback", format!("start framework keras | {}", epochs("0.01 0.9 0.8")), "stop"),
    ] {
        assert_eq!(answer(&rows, None, &Input::default()), expected, "{what}");
    }
}

#[test]
fn the_arming_and_the_input_decide() {
    let (tripped, live) = (epochs("0.9 0.5 0.6 0.7"), Input::default());
    let (all_but_one, recovered) = (sample::log(&epochs("0.9 0.5 0.6")), sample::log(&epochs("0.9 0.5 0.6 0.7 0.4")));
    for (what, arming, input, expected) in [
        ("not armed", Arming::Off, live.clone(), "continue"),
        ("refused", Arming::Refused(Diagnostic::NoStopPlace), live.clone(), "no-stop-place"),
        ("the metric is not settled", Arming::Waiting, live.clone(), "first-evaluation"),
        ("the job is over", Arming::On, Input { is_over: true, ..live.clone() }, "continue"),
        ("all is history", Arming::On, Input { history: all_but_one.records().next(), ..live.clone() }, "continue"),
        ("the newest is news", Arming::On, Input { history: all_but_one.records(), ..live.clone() }, "stop"),
        ("more is on its way", Arming::On, Input { unsettled: Some(Diagnostic::Hole), ..live.clone() }, "hole"),
        ("a slow copy", Arming::On, Input { replaced: Some(&recovered), ..live.clone() }, "replay"),
    ] {
        assert_eq!(answer(&tripped, Some(arming), &input), expected, "{what}");
    }
}

#[test]
fn a_run_that_is_outrun_goes_through_the_same_gate() {
    let (improving, outrun) = (epochs("0.9 0.8 0.7"), Input { is_outrun: true, ..Input::default() });
    let history = sample::log(&improving).records();
    for (what, rows, input, expected) in [
        ("at a new evaluation", improving.clone(), outrun.clone(), "stop"),
        ("at an old one", improving.clone(), Input { history, ..outrun.clone() }, "continue"),
        ("on a guessed metric", improving.replace("val_", "test_"), outrun.clone(), "test-series"),
    ] {
        assert_eq!(answer(&rows, None, &input), expected, "{what}");
    }
}
