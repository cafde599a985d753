//! A loss that rises because its definition does. Overfitting spares the training loss, and a divergence
//! spares nothing.
//!
//! ```text
//! loss 0.5 val_loss 0.6 val_kl 1.2 | loss 0.7 val_loss 0.8 val_kl 1.1
//! ```

use super::{Curve, Doubt, Shape, lowest};
use crate::naming::Mode;
use crate::store::Series;

/// As shares of the value: more than noise, in the training loss and in another metric.
const RISE: f64 = 0.05;
const GAIN: f64 = 0.02;

pub fn doubt(curve: &Curve) -> Option<Doubt> {
    let (best, end) = (curve.best()?, curve.len() - 1);
    let lately = best.max(end.saturating_sub(curve.patience()))..end;
    let (was, is) = (lately.chain([best]).filter_map(|at| curve.training(at)).reduce(f64::min)?, curve.training(end)?);
    let improves = |&(other, mode): &(&Series, Mode)| {
        let before = other.count_while(|row| row <= curve.series.row(best));
        let recent = other.len().saturating_sub(curve.patience()).max(before);
        let [then, since, lately] = [0..before, 0..recent, recent..other.len()].map(|range| lowest(other, mode, range));
        lately < since && then - lately > GAIN * then.abs()
    };
    (is - was > RISE * was.abs() && curve.others.iter().any(improves)).then_some((Shape::NewObjective, end))
}
