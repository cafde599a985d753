//! Each shape, the real curves that resemble it, and how its hold lifts. The patience is 3.

use crate::naming::Overrides;
use crate::rule::RuleOptions;
use crate::store::sample::{self, epochs};
use crate::verdict::{Judge, Terms, Verdict};

/// The doubt or, with none, "stop" or "continue"; and how many evaluations count.
fn outcome(rows: &str, overrides: &Overrides) -> (&'static str, usize) {
    let (log, rule) =
        (sample::log(rows), RuleOptions { patience: Some(3), ..RuleOptions::default() }.resolve().unwrap());
    let (run, terms) = (log.runs().last().unwrap(), Terms { rule: &rule, overrides });
    let judge = Judge::default().trial(&log, run, terms);
    let verdict = Verdict::new(&log, run, terms, &judge);
    let plain = if verdict.tripped().is_some() { "stop" } else { "continue" };
    (verdict.doubt().map_or(plain, |why| why.code()), verdict.evaluations())
}

/// A row for each pair of a training and a validation loss, a step apart.
fn steps(pairs: &str) -> String {
    let row = |(pair, step): (&str, u32)| format!("step {step} loss {}", pair.replace('/', " val_loss "));
    pairs.split(' ').zip(1..).map(row).collect::<Vec<_>>().join(" | ")
}

/// Both losses rise, beside these values of one of their terms.
fn warm_up(terms: &str) -> String {
    let rows = steps("0.5/0.6 0.6/0.7 0.7/0.8 0.8/0.9");
    rows.split('|')
        .zip(terms.split(' '))
        .map(|(row, term)| format!("{row} val_kl {term}"))
        .collect::<Vec<_>>()
        .join("|")
}

fn assert_all(table: &[(&str, String, &str, usize)]) {
    let differs = |(what, rows, code, count): &(&str, String, &str, usize)| {
        let found = outcome(rows, &Overrides::default());
        (found != (*code, *count)).then(|| format!("{what}: {found:?}"))
    };
    assert_eq!(table.iter().filter_map(differs).collect::<Vec<_>>(), Vec::<String>::new());
}

#[test]
fn what_the_rows_prove_is_set_aside() {
    assert_all(&[
        ("a zero first", epochs("0 0.9 0.8 0.7"), "continue", 3),
        ("a zero in the middle", epochs("0.9 0.8 0 0.7 0.6 0.5"), "continue", 5),
        ("an error of zero first", epochs("0 0.9 0.8 0.7").replace("val_loss", "val_error"), "continue", 3),
        ("a preamble", format!("val_loss 0.1 | {}", epochs("0.9 0.8 0.7")), "continue", 3),
        ("the untrained model", format!("val_loss 2.1 | {}", epochs("0.9 0.8 0.7")), "continue", 4),
        ("NaN between", epochs("NaN NaN NaN 0.9 NaN NaN NaN 0.8 NaN NaN NaN"), "continue", 2),
        ("NaN between, and then for good", epochs("NaN 0.9 NaN 0.8 NaN NaN NaN NaN NaN NaN NaN NaN NaN"), "stop", 5),
        ("a score of 0 between", epochs("0 0 0 0.5 0 0 0 0.6 0 0 0").replace("val_loss", "val_acc"), "continue", 2),
        ("carried forward", epochs("0.9 0.9 0.9 0.9 0.7 0.7 0.7 0.7 0.6 0.6 0.6 0.6 0.8 0.8"), "continue", 4),
        ("carried forward, and overfitting", epochs("0.9 0.9 0.5 0.5 0.6 0.6 0.7 0.7 0.8"), "stop", 5),
        ("carried forward, and then level", epochs("0.9 0.9 0.7 0.7 0.6 0.6 0.5 0.5 0.5 0.5 0.5 0.5 0.5"), "stop", 7),
    ]);
}

#[test]
fn what_they_suggest_holds_the_stop_until_the_run_is_done_learning() {
    let sets = |rounds: &[f64], label: &str| {
        let names = ["news", "code", "chat", "math"].into_iter().zip(1..).cycle();
        let values = rounds.iter().flat_map(|&round| [round; 4]).zip(names).zip(1..);
        let row = |((round, (name, level)), step): ((f64, (&str, u32)), u32)| {
            format!(
                "step {step} loss {} {} val_loss {}",
                1.0 / f64::from(step),
                label.replace('$', name),
                f64::from(level) + round
            )
        };
        values.map(row).collect::<Vec<_>>().join(" | ")
    };
    assert_all(&[
        ("a lucky first value", epochs("0.1 0.9 0.8 0.7"), "stands-apart", 4),
        ("and then its own misses", epochs("0.1 0.9 0.8 0.7 0.8 0.9 1.0"), "stop", 7),
        ("a sum over more samples", epochs("70 48 38 298 225 180"), "stands-apart", 6),
        ("a probe's results", epochs("0.9 0.8 0.5 0.51 0.52 0.53").replace("val_loss 0.5", "source probe val_loss 0.5"), "taking-turns", 6),
        ("another job's row", epochs("2.9 2.8 2.7 0.5 2.5 2.4 2.3"), "stands-apart", 7),
        ("a re-run under one step", steps("0.9/1.0 0.5/0.6 0.2/0.4 0.9/1.1 0.6/0.7 0.4/0.5"), "fresh-start", 6),
        ("its first row", steps("0.9/1.0 0.5/0.4 0.3/0.5 0.2/0.6 0.9/1.1"), "fresh-start", 5),
        ("a harder stage", steps("0.9/1.0 0.4/0.5 0.2/0.3 0.5/0.6 0.4/0.65 0.3/0.62"), "fresh-start", 6),
        ("a weight that warms up", warm_up("0.9 0.8 0.7 0.6"), "new-objective", 4),
        ("one digit", steps("0.9/0.0004 0.8/0.0003 0.7/0.0002 0.6/0.0003 0.5/0.0002 0.4/0.0002"), "too-few-digits", 6),
        ("never changed", epochs("1.7 1.7 1.7 1.7"), "unchanged", 4),
        ("NaN from the start", epochs("NaN NaN NaN NaN"), "unchanged", 4),
        ("one result, carried", epochs("0.9 0.9 0.9 0.9 1.0"), "unchanged", 5),
        ("a loss that ties in six digits", epochs("0.9 0.8 0.712345 0.712345 0.712345 0.712345"), "unchanged", 6),
        ("named sets, in their first round", sets(&[0.9], "corpus $"), "taking-turns", 4),
        ("sets with no name", sets(&[0.9, 0.7], ""), "taking-turns", 8),
        ("sets that have all had their misses", sets(&[0.5, 0.6, 0.7, 0.8], "corpus $"), "stop", 16),
        ("two seeds at one position", "epoch 1 val_loss 9 | epoch 1 val_loss 1 | epoch 2 val_loss 8 | epoch 2 val_loss 2 | epoch 3 val_loss 7 | epoch 3 val_loss 3 | epoch 4 val_loss 6 | epoch 4 val_loss 4".to_owned(), "taking-turns", 4),
        ("single batches", "loss 1 | val_loss 0.5 | val_loss 0.9 | val_loss 0.7 | val_loss 0.8".to_owned(), "bursts", 4),
        ("a name that misleads", epochs("0.1 0.3 0.4 0.5").replace("val_loss", "val_cleared_error"), "wrong-way", 4),
        ("a likelihood that is called a loss", epochs("-9.0 -8.0 -7.5 -7.2"), "wrong-way", 4),
        ("the same, alone", "val_loss -9 | val_loss -8 | val_loss -7 | val_loss -6".to_owned(), "wrong-way", 4),
        ("the same in training", steps("-9.5/-9.0 -8.2/-8.0 -7.6/-7.5 -7.1/-7.2"), "wrong-way", 4),
        ("a negative loss that overfits at once", steps("-9.5/-9.0 -10/-8.0 -11/-7.5 -12/-7.2"), "stop", 4),
        ("a negative loss that fell", epochs("-1.0 -9.0 -8.0 -7.5 -7.2"), "stop", 5),
        ("a name that does not", epochs("0.9 0.4 0.5 0.5 0.6").replace("val_loss", "val_cleared_error"), "stop", 5),
    ]);
}

#[test]
fn a_run_that_is_done_is_no_doubt() {
    assert_all(&[
        ("overfitting", epochs("0.9 0.5 0.6 0.7 0.8"), "stop", 5),
        ("overfitting from the start", epochs("0.5 0.6 0.7 0.8"), "stop", 4),
        ("a collapse", steps("2.33/2.31 2.3027/2.302585 2.3029/2.302585 2.3026/2.302585 2.3028/2.302585"), "stop", 5),
        ("a collapse after learning", steps("2.0/2.1 0.5/0.6 2.3/2.3 2.3/2.3 2.3/2.3"), "stop", 5),
        ("a collapse that wobbles", steps("0.9/1.0 0.6/0.7 0.5/0.6 2.303/2.309 2.307/2.304 2.302/2.301"), "stop", 6),
        (
            "a note on each new best",
            epochs("0.9 0.5 0.6 0.7 0.8").replacen("val_loss", "status saved val_loss", 2),
            "stop",
            5,
        ),
        ("a divergence", steps("0.9/1.0 0.5/0.6 40/50 400/500 4000/5000"), "stop", 5),
        ("a slow divergence", warm_up("0.6 0.7 0.8 0.9"), "stop", 4),
        ("one digit, and worse", steps("0.9/0.0004 0.8/0.0002 0.7/0.0003 0.6/0.0003 0.5/0.0004"), "stop", 5),
        ("NaN in both", steps("0.9/1.0 NaN/NaN NaN/NaN NaN/NaN"), "stop", 4),
        ("a perfect error", epochs("0.3 0 0 0 0").replace("val_loss", "val_error"), "stop", 5),
        ("a perfect score from the start", epochs("1 1 1 1").replace("val_loss", "val_acc"), "stop", 4),
        ("a score that ties", epochs("0.8 0.9 0.91 0.91 0.91 0.91").replace("val_loss", "val_acc"), "stop", 6),
    ]);
}

#[test]
fn a_hold_on_curves_that_take_turns_lifts_under_any_patience() {
    let rule = RuleOptions { patience: Some(300), ..RuleOptions::default() }.resolve().unwrap();
    let values = |count: u32| {
        (0..count).map(|at| format!("{}", f64::from(1 + at % 3) + f64::from(at) / 1e4)).collect::<Vec<_>>()
    };
    let doubts = [800, 1000].map(|count| {
        let (log, terms) =
            (sample::log(&epochs(&values(count).join(" "))), Terms { rule: &rule, overrides: &Overrides::default() });
        let judge = Judge::default().trial(&log, &log.runs()[0], terms);
        Verdict::new(&log, &log.runs()[0], terms, &judge).doubt().is_some()
    });
    assert_eq!(doubts, [true, false]);
}

#[test]
fn naming_the_metric_settles_no_shape_but_a_flag_overrules_all() {
    let named = Overrides { metric: Some("val_loss".to_owned()), ..Overrides::default() };
    let trusted = Overrides { trust_curve: true, ..Overrides::default() };
    assert_eq!(outcome(&epochs("0.1 0.9 0.8 0.7"), &named), ("stands-apart", 4));
    assert_eq!(["0.1 0.9 0.8 0.7", "0 0.9 0.8 0.7"].map(|values| outcome(&epochs(values), &trusted)), [("stop", 4); 2]);
}
