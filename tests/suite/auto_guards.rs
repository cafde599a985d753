//! Curves on which `--auto`'s model must be overruled: flat starts, schedules, blow-ups.

use std::f64::consts::PI;

use serde_json::{Value, json};

use crate::support::{Folder, LOG, assert_has};

/// A log of 100 planned epochs, each of them made from its number less 1 and a little noise.
struct Curve(Vec<Value>);

impl Curve {
    fn of(metric: &str, length: usize, value: impl Fn(f64, f64) -> f64) -> Self {
        let mut random = fastrand::Rng::with_seed(3);
        let row = |at: usize| json!({"epoch": at + 1, metric: value(at as f64, 0.01 * (random.f64() - 0.5))});
        Self((0..length).map(row).collect())
    }

    /// A loss that learns, down to a floor that follows the learning rate. That is at most 1.
    fn under(rate: impl Fn(f64) -> f64) -> Self {
        let learnt = |at: f64| (0..=at as usize).map(|at| rate(at as f64).sqrt()).sum::<f64>();
        let loss = |at, noise| 0.3 + 1.2 * (-learnt(at) / 4.0).exp() + 0.4 * rate(at).sqrt() + noise;
        Self::of("val_loss", 100, loss).with("lr", &rate)
    }

    fn with(mut self, name: &str, value: impl Fn(f64) -> f64) -> Self {
        self.0.iter_mut().zip(0..).for_each(|(row, at)| row[name] = value(f64::from(at)).into());
        self
    }

    fn check(&self, length: usize, flags: &str) -> Value {
        let log: String = self.0.iter().take(length).map(|row| format!("{row}\n")).collect();
        Folder::with(LOG, log).check(&format!("{LOG} --auto {flags}"))
    }

    fn after(&self, length: usize) -> Value {
        self.check(length, "--total-epochs 100")
    }

    /// 100 if there is none.
    fn stop(&self) -> u64 {
        self.after(100)["stop"]["evaluation"].as_u64().unwrap_or(100)
    }
}

fn falling(at: f64, noise: f64) -> f64 {
    0.4 + (-at / 6.0).exp() + noise
}

fn cosine(at: f64, period: f64) -> f64 {
    (1.0 + (PI * (at % period) / period).cos()) / 2.0
}

#[test]
fn one_step_down_to_chance_is_still_a_flat_start() {
    let loss = |at: f64, noise: f64| match at {
        0.0 => 0.8,
        ..40.0 => 0.693 + noise / 4.0,
        _ => 0.2 + 0.49 * ((40.0 - at) / 8.0).exp(),
    };
    let curve = Curve::of("val_loss", 100, loss);
    assert_has(&curve.after(39), json!({"stop": null, "auto.waiting_for": "flat-start"}));
    let trained = curve.with("loss", |at| 0.7 * 0.9_f64.powf(at));
    assert_has(&trained.after(39), json!({"auto.waiting_for": null}));
}

#[test]
fn a_far_off_first_value_hides_no_clear_gains() {
    let loss = |at: f64, noise| if at == 0.0 { 5.0 } else { 0.3 + 0.7 * (-at / 30.0).exp() + noise };
    let curve = Curve::of("val_loss", 100, loss);
    assert!(curve.stop() > 60, "{}", curve.stop());
    let [whole, later] = ["", "--start-from 1"].map(|flag| curve.check(12, &format!("--total-epochs 100 {flag}")));
    assert_has(&whole, json!({"auto.waiting_for": "still-gaining"}));
    assert!(whole["forecast"]["low"].as_f64() <= later["forecast"]["low"].as_f64(), "{}", whole["forecast"]);
}

#[test]
fn a_cut_that_paid_promises_another() {
    for (factor, every, last_cut) in [(0.5_f64, 20.0, 80), (0.1, 30.0, 60), (0.2, 26.0, 78)] {
        let stop = Curve::under(|at| factor.powf((at / every).floor())).stop();
        assert!(stop > last_cut, "cuts by {factor} stop at {stop}");
    }
}

#[test]
fn a_cut_in_a_long_run_is_not_taken_for_overfitting() {
    let rate = |at: f64| 0.2_f64.powf((at / 60.0).floor());
    let curve = Curve::of("val_loss", 140, |at, noise| falling(at, noise) + 0.4 * rate(at).sqrt()).with("lr", rate);
    assert_has(&curve.check(140, "--total-epochs 200"), json!({"stop": null}));
}

#[test]
fn a_rate_that_anneals_far_ahead_of_the_plan_will_restart() {
    let learnt = |at: f64| (0..=at as usize).map(|at| cosine(at as f64, 16.0)).sum::<f64>();
    let curve = Curve::of("val_loss", 100, |at, _| 0.02 + 0.15 * (-learnt(at) / 5.0).exp());
    assert!(curve.with("lr", |at| cosine(at, 16.0)).stop() > 32);
}

#[test]
fn the_evaluation_of_a_restart_stops_nothing_with_or_without_a_plan() {
    let curve = Curve::under(|at| cosine(at, 25.0));
    for (length, flags) in [(26, ""), (51, ""), (26, "--total-epochs 100"), (76, "--total-epochs 100")] {
        assert_has(&curve.check(length, flags), json!({"tripped": false, "auto.waiting_for": "schedule"}));
    }
}

#[test]
fn a_restart_is_not_taken_for_overfitting() {
    let floor = |at| 0.3 + 0.4 * cosine(at, 25.0).sqrt() + 1.2 * (-at / 6.0).exp();
    let curve = Curve::of("val_loss", 100, |at, noise| floor(at) + noise).with("loss", floor);
    assert!(curve.with("lr", |at| cosine(at, 25.0)).stop() > 50);
}

#[test]
fn for_a_score_an_annealing_stands_in_for_a_plan() {
    let score = |at, noise| 1.2 - falling(at, noise);
    let curve = Curve::of("val_acc", 100, score).with("lr", |at| cosine(at, 100.0));
    assert_has(&curve.check(60, ""), json!({"stop": null, "auto.waiting_for": "schedule"}));
}

#[test]
fn a_rate_that_has_not_moved_by_late_in_the_plan_promises_nothing() {
    assert!((85..90).contains(&Curve::of("val_loss", 100, falling).with("lr", |_| 0.001).stop()));
}

#[test]
fn a_perfect_score_is_stopped_under_any_rate() {
    let curve = Curve::of("val_acc", 99, |at, _| (0.5 + 0.06 * at).min(1.0)).with("lr", |_| 0.001);
    assert_has(&curve.after(99), json!({"stop.evaluation": 14, "stop.reason": "auto"}));
    // One class in a hundred, as a percentage.
    let chance = Curve::of("val_acc", 99, |at, _| if at == 0.0 { 0.9 } else { 1.0 });
    assert_has(&chance.after(99), json!({"stop": null}));
}

#[test]
fn a_blow_up_or_a_collapse_is_stopped_as_diverged() {
    type Tail = fn(f64) -> f64;
    let cases: [(&str, Tail); 5] = [
        ("val_loss", |at| 0.5 * 1.3_f64.powf(at)),
        ("val_loss", |at| 10_f64.powf(at)),
        ("val_loss", |_| 2.3),
        ("val_loss", |_| 1e6),
        ("val_acc", |_| 0.1),
    ];
    for (metric, tail) in cases {
        let sound = |at, noise| if metric == "val_acc" { 1.1 - falling(at, noise) / 2.0 } else { falling(at, noise) };
        let value = |at, noise| if at < 15.0 { sound(at, noise) } else { tail(at - 14.0) };
        let curve = Curve::of(metric, 40, value).with("lr", |_| 0.1);
        for flags in ["", "--total-epochs 100"] {
            let report = curve.check(26, flags);
            assert_has(&report, json!({"stop.reason": "diverged", "decision": "stop"}));
            assert_eq!(report["forecast"]["low"], report["forecast"]["high"]);
        }
    }
}

#[test]
fn values_that_stay_nan_have_diverged_but_no_patience_would_say_so() {
    let row = |at: i32| format!("Epoch {at} val_loss: {}\n", if at > 9 { f64::NAN } else { 1.0 / f64::from(at) });
    let folder = Folder::with(LOG, (1..=30).map(row).collect::<String>());
    assert_has(&folder.check(&format!("{LOG} --auto")), json!({"stop.reason": "diverged", "stop.evaluation": 17}));
    let study = folder.run(&format!("whatif {LOG} --auto --json")).1;
    assert_has(&serde_json::from_str(&study).unwrap(), json!({"runs.0.outcomes.11.stop.evaluation": 21}));
}

#[test]
fn a_spike_or_a_new_stage_is_no_blow_up() {
    let setback = |at: f64, pace: f64| if at < 15.0 { 0.0 } else { 1.5 * ((15.0 - at) / pace).exp() };
    for pace in [2.0, 100.0] {
        let loss = |at| falling(at, 0.0) + setback(at, pace);
        let curve = Curve::of("val_loss", 40, |at, noise| loss(at) + noise).with("loss", loss).with("lr", |_| 0.1);
        (15..30).for_each(|length| assert_ne!(curve.after(length)["decision"], "stop", "{pace} after {length}"));
    }
}

#[test]
fn a_fine_tune_that_only_overfits_is_stopped() {
    for first in [0.69, 0.71] {
        let loss = |at: f64, noise| if at == 0.0 { first } else { 0.68 + 0.025 * at + noise };
        let curve = Curve::of("val_loss", 80, loss).with("loss", |at| 0.69 * (-at / 10.0).exp());
        let report = curve.with("lr", |at| 1.0 - at / 100.0).after(20);
        assert_has(&report, json!({"stop.reason": "auto", "decision": "stop"}));
    }
}

#[test]
fn a_lucky_first_loss_or_a_detectors_early_dip_is_no_ruin() {
    let lucky = Curve::of("val_loss", 20, |at, noise| if at == 0.0 { 0.43 } else { 0.71 + noise / 4.0 });
    let dip = Curve::of("val_mAP", 20, |at, noise: f64| if at < 4.0 { 0.3 + 0.1 * at } else { noise.abs() });
    for curve in [lucky.with("loss", |at| 0.7 - at / 1e3), dip] {
        assert_has(&curve.with("lr", |_| 0.01).after(20), json!({"stop": null}));
    }
}
