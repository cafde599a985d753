//! Keeps `--auto`'s assessments in step with a run. There are 64 for each doubling of its length, so all are kept.

use super::past::{Frame, Past, Revisions};
use crate::rule::Rule;
use crate::rule::auto::{Assessment, Sketch};

#[derive(Clone, Default)]
pub struct Assessments {
    /// Each with the number of the evaluation at which it was made.
    made: Vec<(usize, Assessment)>,
    basis: Option<Basis>,
}

/// What they were made from.
#[derive(Clone)]
struct Basis {
    frame: Frame,
    risk: f64,
    revisions: Revisions,
    sketch: Sketch,
}

impl Assessments {
    /// Assesses what is new up to `reach`, given that so many evaluations are `unchanged`. Returns how many are assessed as before.
    pub(super) fn catch_up(&mut self, past: Option<Past>, rule: &Rule, unchanged: usize, reach: usize) -> usize {
        let Some(past) = past.filter(|_| rule.auto) else {
            self.made.clear();
            return if self.basis.take().is_some() { 0 } else { unchanged };
        };
        let basis = self.basis.take().filter(|basis| basis.frame == past.frame() && basis.risk == rule.risk);
        let unchanged = basis.as_ref().map_or(0, |basis| unchanged.min(past.unchanged_since(basis.revisions)));
        self.made.truncate(self.made.partition_point(|made| made.0 <= unchanged));
        let kept = basis.map(|basis| basis.sketch).filter(|sketch| sketch.evaluations() <= past.count_of(unchanged));
        let mut sketch = kept.unwrap_or_else(|| Sketch::of(&past, past.count_of(unchanged)));
        while sketch.grow(&past, past.count_of(reach)) {
            self.made.push((rule.start_from + sketch.evaluations(), Assessment::of(&sketch, rule.risk)));
        }
        self.basis = Some(Basis { frame: past.frame(), risk: rule.risk, revisions: past.revisions(), sketch });
        unchanged
    }

    /// Those made after so many evaluations.
    pub(super) fn after(&self, evaluations: usize) -> &[(usize, Assessment)] {
        &self.made[self.made.partition_point(|made| made.0 <= evaluations)..]
    }
}
