//! What is a spike, and what is overfitting.

use stopwatch_tui::monitor::Monitor;
use stopwatch_tui::ui::{App, Look};

use crate::support::{Folder, LOG, assert_says, rows, settings};
use crate::views::frame;

const CALM: [f64; 12] = [1.0, 0.8, 0.7, 0.64, 0.6, 0.58, 0.57, 0.55, 0.54, 0.52, 0.51, 0.5];

/// The spikes in words, and whether the run is said to overfit.
fn reading(log: String) -> (Vec<String>, bool) {
    let watcher = Folder::with(LOG, log).watcher(LOG, 99);
    let verdict = watcher.status().latest().unwrap();
    let spikes = verdict.distinct_spikes().iter().map(|spike| verdict.describe_spike(spike).join(", ")).collect();
    (spikes, verdict.gap().is_some_and(|gap| gap.is_overfitting))
}

#[test]
fn a_spike_is_told_from_overfitting_and_from_a_new_level() {
    let (open, over) = ("spike at epoch 13, not recovered yet", "spike at epoch 13, recovered by 15");
    for (what, then, spikes, overfits) in [
        ("one miss", &[0.51][..], &[][..], false),
        ("just now", &[1.9], &[open], false),
        ("on its way back", &[1.9, 1.2, 0.9, 0.8], &[open], false),
        ("over", &[1.9, 0.9, 0.55, 0.49], &[over], false),
        ("over, and not yet at the best", &[1.9, 0.9, 0.6, 0.56, 0.54, 0.53], &[over], false),
        ("over, and then overfitting", &[1.9, 0.9, 0.52, 0.53, 0.55, 0.58], &[over], true),
        ("twice", &[1.9, 0.9, 0.5, 0.49, 0.48, 3.0, 0.47], &[over, "spike at epoch 18, recovered by 19"], false),
        ("overfitting", &[0.51, 0.54, 0.58, 0.63, 0.69, 0.8], &[], true),
        ("a new level", &[1.9, 1.9, 1.95, 2.0], &[], true),
        ("a divergence", &[0.7, 1.5, 9.0, 80.0], &[], true),
    ] {
        let (found, is_overfitting) = reading(rows(1, &[&CALM, then].concat()));
        assert_eq!(
            (found.iter().map(String::as_str).collect::<Vec<_>>(), is_overfitting),
            (spikes.to_vec(), overfits),
            "{what}"
        );
    }
}

#[test]
fn a_score_spikes_downwards() {
    let scores: Vec<_> = [&CALM[..], &[0.95, 0.49]].concat().iter().map(|loss| 1.0 - loss).collect();
    assert_eq!(reading(rows(1, &scores).replace("val_loss", "val_acc")).0, ["spike at epoch 13, recovered by 14"]);
}

/// Batches with a long tail of noise, and a spike of this height that dies away from step 1,940.
fn batches(seed: u64, count: u32, height: f64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let row = |step: u32| {
        let spike = step.checked_sub(1940).map_or(0.0, |since| height * (-f64::from(since) / 130.0).exp());
        let loss = 2.0 + 300.0 / f64::from(step + 100) - 0.05 * (1.0 - random.f64()).ln() + spike;
        format!("{{\"step\": {step}, \"loss\": {loss}}}\n")
    };
    (1..=count).map(row).collect()
}

#[test]
fn noise_has_no_spikes() {
    for (seed, count) in (0..24).zip([30, 200, 1000, 20_000].repeat(6)) {
        assert_eq!(reading(batches(seed, count, 0.0)).0, [""; 0], "{count} batches from seed {seed}");
    }
}

#[test]
fn a_spike_in_training_is_on_the_chart_in_pictures_and_in_check() {
    let folder = Folder::with(LOG, batches(1, 4000, 30.0));
    let mut monitor = Monitor::open(&[folder.path(LOG)], settings(3, false)).unwrap();
    monitor.read_all();
    let mut app = App::new(monitor, Look::default(), Default::default());
    assert_says(&frame(&mut app, (80, 24)), "step 1,940");
    let shown = frame(&mut app, (120, 30));
    folder.run("plot run.jsonl -o run.svg");
    for text in [shown, folder.read("run.svg"), folder.run("check run.jsonl").1] {
        ["spike at step 1,940", "recovered by 2,2"].into_iter().for_each(|words| assert_says(&text, words));
    }
}
