//! The fitted model. `scripts/fit_auto.py` writes all that is in `model/`.

use std::sync::LazyLock;

use serde::Deserialize;

use super::features::Features;
use super::network::Network;

const STOP: Network = Network(include_bytes!("model/stop.bin"));
const BAND: Network = Network(include_bytes!("model/band.bin"));
/// The band's outputs reach a little below 0, so that "no more gain" is within their reach.
const BELOW_ZERO: f64 = 0.01;
const MOST_GAIN: f64 = 0.98;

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

pub struct Prospect {
    /// The share of the run's whole improvement that is expected to come yet.
    pub gain: f64,
    /// From 0 to 1, at which going on is no longer worth what it costs.
    pub nearness: f64,
}

pub fn prospect(features: &Features, risk: f64) -> Prospect {
    let [worth, gain] = STOP.predict(features.values());
    // An answer that is no number must not stop a job.
    let nearness = Some((threshold(risk) / worth.exp()).sqrt()).filter(|nearness| !nearness.is_nan());
    Prospect { gain: logistic(gain), nearness: nearness.map_or(0.0, |nearness| nearness.min(1.0)) }
}

/// Three percentiles of the gain to come, as multiples of the improvement so far.
pub fn further_gains(features: &Features) -> [f64; 3] {
    BAND.predict(features.values()).map(|output| {
        let share = (logistic(output) * (1.0 + BELOW_ZERO) - BELOW_ZERO).clamp(0.0, MOST_GAIN);
        share / (1.0 - share)
    })
}

fn logistic(value: f64) -> f64 {
    1.0 / (1.0 + (-value).exp())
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
