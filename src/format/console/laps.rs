//! Steps that start over in each epoch, in a log that prints no epoch.

/// A lap lasts until the step goes back.
#[derive(Clone, Default)]
pub struct Laps {
    /// The steps of the earlier laps.
    done: f64,
    /// As it was printed.
    step: f64,
    /// The log's first step.
    first: Option<f64>,
    /// The step at which this lap began, unless it is the first.
    began: f64,
    /// The steps of this lap's first and last evaluation.
    evaluated: Option<(f64, f64)>,
}

impl Laps {
    #[inline]
    pub fn is_back_at(&self, step: f64) -> bool {
        step < self.step
    }

    /// Returns whether the lap was an epoch, with one evaluation at its end. A run of its own would have had more.
    pub fn start_over(&mut self, step: f64) -> bool {
        // One that began further on than the next does was a resume.
        let is_whole = std::mem::replace(&mut self.began, step) <= step;
        // So was one that goes back only a little way, to a checkpoint.
        let is_from_start = self.first.is_some_and(|first| step <= first) || 2.0 * step <= self.step;
        let is_epoch = self.evaluated.take() == Some((self.step, self.step)) && is_whole && is_from_start;
        self.done += if is_epoch { self.step + f64::from(step == 0.0) } else { 0.0 };
        is_epoch
    }

    /// The step in the whole run.
    #[inline]
    pub fn go_to(&mut self, step: f64) -> f64 {
        self.first.get_or_insert(step);
        self.step = step;
        self.done + step
    }

    pub fn evaluate(&mut self) {
        self.evaluated.get_or_insert((self.step, self.step)).1 = self.step;
    }
}
