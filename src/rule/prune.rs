//! `--prune`: whether a run of a sweep is too far behind its rivals to be worth finishing.
//!
//! The case against a run grows with the share of the sweep that is ahead of it, the share of its plan that it has
//! used, how long ago the best run passed its level, and how clear of its own noise the gap is. Say a run is at 0.50
//! after 10 of 60 epochs. If the best run passed 0.50 in epoch 9, the two are close, however steep the curves and
//! wide the gap. If it did so in epoch 2, the run is five times slower.

mod course;
#[cfg(test)]
mod tests;

pub use course::Course;
use course::Trend;

/// No run is judged on less, since warm-up and the first steps say little.
const LEAST_EVALUATIONS: usize = 2;
const LEAST_SHARE: f64 = 0.05;
/// Until a sweep has so many runs, its runner-up is kept as well.
const SMALL_SWEEP: usize = 10;
/// So many values in a row that are not finite count as diverged.
const STAYS_NAN: usize = 3;
/// A gap counts as half clear when it equals these multiples of a run's noise and of its recent gain together.
const NOISE_SPAN: f64 = 8.0;
const GAIN_SPAN: f64 = 0.1;
/// A best value from before this share of the plan may only be that of a fast starter.
const EARLY_PEAK: f64 = 0.3;
/// Against such a value, each doubling of a run's progress is trusted to bring this multiple of the last one's gain.
const OPTIMISM: f64 = 1.2;
/// A run with a lower learning rate may be so many times slower than that alone explains.
const LEEWAY: f64 = 1.5;
/// Until a run has shown where the sweep's runs end, they are taken to go so many times as far as the furthest,
/// and to make at least so many evaluations.
const UNSEEN_LENGTH: f64 = 2.0;
const UNSEEN_EVALUATIONS: f64 = 60.0;

/// What the terms of the case against a run count for, beside the logarithm of the share of runs ahead of it.
#[derive(Clone, Copy)]
pub(crate) struct Weights {
    pub bias: f64,
    pub share: f64,
    pub lag: f64,
    pub clarity: f64,
}

impl Weights {
    /// `scripts/tune_prune.py` measures these, and fits others to compare them with.
    pub const CHOSEN: Self = Self { bias: 0.4, share: 1.5, lag: 3.6, clarity: 3.4 };
}

/// What a course's progress counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// Progress is a share of each run's plan: 1 is its end.
    Plan,
    /// No plan is known. `finished` is the furthest progress at which a rival ended without being stopped, if any has.
    Count { finished: Option<f64> },
}

impl Scale {
    /// The progress at which `run` is expected to end. A guess errs on the long side, which prunes less.
    fn end(self, run: &Course, field: &Field) -> f64 {
        match self {
            Self::Plan => 1.0,
            // An end that another run has gone past was a crash or an early stop.
            Self::Count { finished: Some(end) } if end >= field.furthest => end,
            Self::Count { .. } => {
                let interval = run.progress() / run.evaluations() as f64;
                (UNSEEN_LENGTH * field.furthest).max(UNSEEN_EVALUATIONS * interval)
            }
        }
    }
}

/// The sweep as seen from one run.
struct Field<'a> {
    /// Those with an evaluation, the run included.
    runs: usize,
    /// Those that have come as far or are ahead already, the run included.
    compared: usize,
    /// The rivals that had a better value with no more progress.
    ahead: usize,
    /// The best of those values.
    front: f64,
    /// The rival with the best value at any progress, if that is better than the run's.
    champion: Option<(&'a Course, f64)>,
    furthest: f64,
}

impl<'a> Field<'a> {
    fn of(run: &Course, rivals: impl Iterator<Item = &'a Course>) -> Self {
        let (progress, own) = (run.progress(), run.best().unwrap_or(f64::INFINITY));
        let mut field = Self { runs: 1, compared: 1, ahead: 0, front: own, champion: None, furthest: progress };
        for rival in rivals.filter(|rival| rival.evaluations() > 0) {
            let mut is_ahead = false;
            if let Some(best) = rival.best().filter(|&best| best < own) {
                let then = rival.best_by(progress);
                is_ahead = then < own;
                field.front = field.front.min(then);
                // Of equals the fastest, so that the order of the rivals does not matter.
                if field.champion.is_none_or(|(other, record)| (best, rival.peak()) < (record, other.peak())) {
                    field.champion = Some((rival, best));
                }
            }
            field.runs += 1;
            field.ahead += usize::from(is_ahead);
            field.compared += usize::from(is_ahead || rival.has_reached(progress));
            field.furthest = field.furthest.max(rival.progress());
        }
        field
    }
}

/// At a sixth of the champion's learning rate, round 12 is like its round 2. The run is on track if it is about as
/// good as the champion was then, and its plan has room for what the champion needed.
fn is_on_track(run: &Course, champion: &Course, times: f64, end: f64) -> bool {
    let then = champion.best_by(run.progress() / times / LEEWAY);
    champion.peak() * times <= LEEWAY * end && run.best().is_some_and(|best| best <= then)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outlook {
    NoValue,
    Leading,
    Done,
    TooEarly,
    RunnerUp,
    CatchingUp,
    InReach,
    Behind,
    Diverged,
}

impl Outlook {
    fn of(run: &Course, field: &Field, scale: Scale, weights: Weights) -> Self {
        let Some((champion, record)) = field.champion.filter(|_| field.ahead > 0) else {
            return if run.best().is_some() { Self::Leading } else { Self::NoValue };
        };
        if scale == Scale::Plan && run.has_reached(1.0) {
            return Self::Done;
        }
        let end = scale.end(run, field);
        let share = run.progress() / end;
        if run.evaluations() < LEAST_EVALUATIONS || !run.has_reached(LEAST_SHARE * end) {
            return Self::TooEarly;
        }
        if run.not_finite_streak() >= STAYS_NAN {
            return Self::Diverged;
        }
        // One bad value is no reason to stop, so the decision waits for the next.
        let (Some(best), 0) = (run.best(), run.not_finite_streak()) else { return Self::NoValue };
        if field.ahead == 1 && field.runs < SMALL_SWEEP {
            return Self::RunnerUp;
        }
        let Trend { gain, noise } = run.trend();
        if champion.peak() < EARLY_PEAK * end && OPTIMISM * gain * -share.log2() > best - record {
            return Self::CatchingUp;
        }
        if run.slowness(champion).is_some_and(|times| is_on_track(run, champion, times, end)) {
            return Self::CatchingUp;
        }
        let lag = champion.passed(best).map_or(0.0, |passed| (1.0 - passed / run.progress()).max(0.0));
        let gap = best - field.front;
        let case = (field.ahead as f64 / field.runs as f64).ln()
            + weights.bias
            + weights.share * share.ln()
            + weights.lag * lag
            + weights.clarity * gap / (gap + NOISE_SPAN * noise + GAIN_SPAN * gain);
        if case > 0.0 { Self::Behind } else { Self::InReach }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::NoValue => "and waiting for a finite value",
            Self::Leading => "and in the lead",
            Self::Done => "and done",
            Self::TooEarly => "but it is too early to tell",
            Self::RunnerUp => "and kept as the runner-up",
            Self::CatchingUp => "but gaining fast enough to win",
            Self::InReach => "and may still catch up",
            Self::Behind => "and unlikely to catch up",
            Self::Diverged => "and diverged",
        }
    }
}

/// Where a run stands in its sweep, as of its newest evaluation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    place: usize,
    of: usize,
    /// Of the plan, if there is one.
    share: Option<f64>,
    outlook: Outlook,
}

impl Standing {
    /// From 1, by the best value at equal progress. Ties share the better place.
    pub fn place(&self) -> usize {
        self.place
    }

    /// The runs that have come this far, itself included, and those that got ahead of it on less.
    pub fn of(&self) -> usize {
        self.of
    }

    /// A leader is never pruned. The run with the sweep's best value is always one.
    pub fn is_leader(&self) -> bool {
        self.outlook == Outlook::Leading
    }

    pub fn is_pruned(&self) -> bool {
        matches!(self.outlook, Outlook::Behind | Outlook::Diverged)
    }

    /// For example "9th of 12 at 20% of the plan, and too far behind to catch up".
    pub fn describe(&self) -> String {
        let suffix = match (self.place % 100, self.place % 10) {
            (11..=13, _) => "th",
            (_, 1) => "st",
            (_, 2) => "nd",
            (_, 3) => "rd",
            _ => "th",
        };
        let when = match self.share {
            Some(share) => format!("at {:.0}% of the plan", 100.0 * share),
            None => "at this point".to_owned(),
        };
        format!("{}{suffix} of {} {when}, {}", self.place, self.of, self.outlook.describe())
    }
}

/// `rivals` excludes `run`. It includes runs that are live, have finished, crashed or were pruned.
pub fn standing<'a>(run: &Course, rivals: impl Iterator<Item = &'a Course> + Clone, scale: Scale) -> Standing {
    weighed(run, rivals, scale, Weights::CHOSEN)
}

pub(crate) fn weighed<'a>(
    run: &Course,
    rivals: impl Iterator<Item = &'a Course>,
    scale: Scale,
    weights: Weights,
) -> Standing {
    let field = Field::of(run, rivals);
    Standing {
        place: field.ahead + 1,
        of: field.compared,
        share: (scale == Scale::Plan).then(|| run.progress()),
        outlook: Outlook::of(run, &field, scale, weights),
    }
}
