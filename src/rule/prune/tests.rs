use super::Outlook::*;
use super::*;

const NAN: f64 = f64::NAN;
/// Epochs in the plan of every run here.
const PLAN: u32 = 40;

/// The first `epochs` of a run that evaluates every `interval`, with an epoch worth `unit` of progress.
fn sampled(epochs: u32, interval: usize, unit: f64, curve: impl Fn(f64) -> f64) -> Course {
    let mut course = Course::default();
    for epoch in (0..=epochs).step_by(interval).skip(1).map(f64::from) {
        course.push(epoch * unit, curve(epoch));
    }
    course
}

fn planned(epochs: u32, curve: impl Fn(f64) -> f64) -> Course {
    sampled(epochs, 1, 1.0 / f64::from(PLAN), curve)
}

fn good(epoch: f64) -> f64 {
    1.0 / epoch
}

fn poor(epoch: f64) -> f64 {
    2.0 + 1.0 / epoch
}

fn finished(count: usize, curve: impl Fn(f64) -> f64) -> Vec<Course> {
    vec![planned(PLAN, curve); count]
}

fn outlook(run: &Course, rivals: &[Course]) -> Outlook {
    standing(run, rivals.iter(), Scale::Plan).outlook
}

#[test]
fn a_run_is_judged_against_good_rivals() {
    let zigzag = |epoch: f64| 0.2 + epoch % 2.0 * 5.0;
    let cases = [
        ("no evaluation", Course::default(), NoValue),
        ("far behind", planned(8, poor), Behind),
        ("one evaluation", sampled(8, 8, 0.025, poor), TooEarly),
        ("a little slower", planned(4, |epoch| good(0.98 * epoch)), InReach),
        ("steadily behind", planned(8, |_| 0.2), Behind),
        ("as far behind, but within its noise", planned(8, zigzag), InReach),
        ("ahead so far", planned(8, |epoch| 0.9 * good(epoch)), Leading),
        ("tied", planned(8, good), Leading),
        ("at its end", planned(PLAN, poor), Done),
        ("never finite", planned(3, |_| NAN), Diverged),
        ("not finite at first", planned(2, |_| NAN), NoValue),
        ("minus infinity is no record", planned(3, |_| f64::NEG_INFINITY), Diverged),
        ("diverged", planned(8, |epoch| if epoch > 5.0 { NAN } else { good(epoch) }), Diverged),
        ("one NaN", planned(8, |epoch| if epoch == 8.0 { NAN } else { good(epoch) }), NoValue),
        ("diverged after the best value", planned(8, |epoch| if epoch > 1.0 { NAN } else { 0.0 }), Leading),
    ];
    let rivals = finished(11, good);
    for (name, run, expected) in cases {
        assert_eq!(outlook(&run, &rivals), expected, "{name}");
    }
}

#[test]
fn a_poor_run_is_judged_by_the_evidence() {
    let cases = [
        ("alone", vec![], Leading),
        ("rivals that have not begun", vec![Course::default(); 11], Leading),
        ("rivals that diverged", finished(11, |_| NAN), Leading),
        ("one rival", finished(1, good), RunnerUp),
        ("second of nine", [finished(1, good), finished(7, |_| 9.0)].concat(), RunnerUp),
        ("second of ten", [finished(1, good), finished(8, |_| 9.0)].concat(), Behind),
        ("second of a thousand", [finished(1, good), finished(998, |_| 9.0)].concat(), InReach),
        ("rivals that crashed when already better", vec![planned(2, good); 11], Behind),
        ("rivals that evaluate less often", vec![sampled(PLAN, 7, 0.025, good); 11], Behind),
        ("rivals whose first evaluation comes later", vec![sampled(PLAN, 30, 0.025, good); 11], Leading),
    ];
    for (name, rivals, expected) in cases {
        assert_eq!(outlook(&planned(20, poor), &rivals), expected, "{name}");
    }
}

#[test]
fn the_first_steps_of_a_long_plan_are_not_judged() {
    let rivals = vec![sampled(1000, 1, 0.001, good); 11];
    assert_eq!([49, 50].map(|steps| outlook(&sampled(steps, 1, 0.001, poor), &rivals)), [TooEarly, Behind]);
}

#[test]
fn a_slow_starter_outlives_rivals_that_peaked_early() {
    let slow = planned(6, |epoch| 1.0 - 0.2 * epoch.ln());
    let overfitting = |epoch: f64| 0.4 + 0.01 * (epoch - 3.0).abs();
    assert_eq!(outlook(&slow, &finished(11, overfitting)), CatchingUp);
    assert_eq!(outlook(&slow, &finished(11, |epoch| 0.44 - 0.001 * epoch)), Behind);
    assert_eq!(outlook(&planned(6, poor), &finished(11, overfitting)), Behind);
}

#[test]
fn without_a_plan_a_finished_rival_gives_the_length() {
    let first_pruned = |rivals_at, finished| {
        let rivals = vec![sampled(rivals_at, 1, 500.0, good); 11];
        let is_pruned = |run| standing(&run, rivals.iter(), Scale::Count { finished }).is_pruned();
        (1..=200).find(|&epochs| is_pruned(sampled(epochs, 1, 500.0, poor)))
    };
    assert_eq!(first_pruned(200, Some(100_000.0)), Some(10));
    assert_eq!(first_pruned(200, None), Some(20));
    assert_eq!(first_pruned(200, Some(1_000.0)), Some(20), "a crash is no end");
    assert_eq!(first_pruned(5, None), Some(4));
}

#[test]
fn scale_shift_and_order_change_nothing() {
    let standings = |factor: f64, shift: f64, is_reversed: bool| -> Vec<Standing> {
        let curve = |run: f64| move |epoch: f64| shift + factor * (run / epoch + 0.1 * (run * epoch).sin());
        let mut rivals: Vec<Course> = (1..12).map(|run| planned(PLAN - run, curve(f64::from(run)))).collect();
        if is_reversed {
            rivals.reverse();
        }
        (1..PLAN).map(|epochs| standing(&planned(epochs, curve(4.5)), rivals.iter(), Scale::Plan)).collect()
    };
    let plain = standings(1.0, 0.0, false);
    assert!(plain.iter().any(Standing::is_pruned) && !plain.iter().all(Standing::is_pruned));
    assert_eq!(standings(1e-9, 0.0, true), plain);
    assert_eq!(standings(1e3, -1e6, false), plain);
}

#[test]
fn a_standing_says_where_and_why() {
    let rivals = [finished(7, good), vec![planned(2, good), planned(2, poor)], finished(3, |_| 9.0)].concat();
    let found = standing(&planned(8, poor), rivals.iter(), Scale::Plan);
    assert_eq!((found.place(), found.of(), found.is_leader(), found.is_pruned()), (9, 12, false, true));
    assert_eq!(found.describe(), "9th of 12 at 20% of the plan, and unlikely to catch up");
    for (place, ordinal) in [(1, "1st"), (2, "2nd"), (12, "12th"), (23, "23rd"), (111, "111th")] {
        let text = Standing { place, of: 200, share: None, outlook: TooEarly }.describe();
        assert_eq!(text, format!("{ordinal} of 200 at this point, but it is too early to tell"));
    }
}

#[test]
fn a_lower_learning_rate_is_given_the_time_that_it_needs() {
    let boosted = |declared: Option<f64>, rate: f64, floor: f64, rounds: u32| {
        let mut course = Course::new(declared);
        for round in (1..=rounds).map(f64::from) {
            course.push(round / 150.0, floor + 1.0 / (1.0 + rate * round) + 0.0003 * rate * round);
        }
        course
    };
    let rivals = vec![boosted(Some(0.9), 0.9, 0.5, 150); 4];
    for (what, run, is_pruned) in [
        ("on track", boosted(Some(0.3), 0.3, 0.5, 40), false),
        ("the same, with no rate known", boosted(None, 0.3, 0.5, 40), true),
        ("off track", boosted(Some(0.3), 0.3, 2.0, 40), true),
        ("too slow for its plan", boosted(Some(0.001), 0.001, 0.45, 40), true),
    ] {
        assert_eq!(standing(&run, rivals.iter(), Scale::Plan).is_pruned(), is_pruned, "{what}");
    }
}
