//! The fitted model. `scripts/fit_auto.py` writes all that is in `model/`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::features::Features;
use super::trees::Trees;

const GAIN: Trees = Trees(include_bytes!("model/gain.bin"));
const BAND: [Trees; 3] = [
    Trees(include_bytes!("model/low.bin")),
    Trees(include_bytes!("model/median.bin")),
    Trees(include_bytes!("model/high.bin")),
];

#[derive(Deserialize)]
struct Manifest {
    version: String,
    /// Rising risks, each with the threshold that gave up so much on runs that the model had not seen.
    thresholds: Vec<(f64, f64)>,
}

static MANIFEST: LazyLock<Manifest> = LazyLock::new(|| {
    serde_json::from_str(include_str!("model/model.json")).expect("the manifest is part of the source")
});

/// It changes with every fit that could change a decision.
pub fn version() -> &'static str {
    &MANIFEST.version
}

/// The share of the run's whole improvement that is expected to come yet.
pub fn gain(features: &Features) -> f64 {
    1.0 / (1.0 + (-GAIN.predict(features.values())).exp())
}

/// From 0 to 1, at which going on is no longer worth it.
pub fn nearness(features: &Features, risk: f64) -> f64 {
    (threshold(risk) / gain(features)).min(1.0)
}

/// Three percentiles of the gain to come, as multiples of the improvement so far.
pub fn further_gains(features: &Features) -> [f64; 3] {
    BAND.map(|trees| {
        let share = trees.predict(features.values()).clamp(0.0, 0.99).powi(2);
        share / (1.0 - share)
    })
}

fn threshold(risk: f64) -> f64 {
    let mut below = (0.0, 0.0);
    for &above in &MANIFEST.thresholds {
        if risk <= above.0 {
            return below.1 + (above.1 - below.1) * (risk - below.0) / (above.0 - below.0);
        }
        below = above;
    }
    below.1
}
