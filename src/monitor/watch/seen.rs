//! A run as it was when its log was last read to the end.

use crate::verdict::Verdict;

#[derive(Clone, Copy, Default)]
pub struct Seen {
    /// Leaves out one on a row that may yet grow.
    evaluations: usize,
    /// How many rows reach up to the newest of them.
    rows: usize,
    resumes: usize,
}

impl Seen {
    pub fn of(verdict: &Verdict) -> Self {
        let evaluations = verdict.evaluations().saturating_sub(usize::from(verdict.added().is_open()));
        let newest = verdict.series().zip(evaluations.checked_sub(1));
        Self {
            evaluations,
            rows: newest.map_or(0, |(series, point)| series.row(point) + 1),
            resumes: verdict.run().resumes().len(),
        }
    }

    pub fn evaluations(&self) -> usize {
        self.evaluations
    }

    /// How many evaluations have come since, with the times of the newest and of the last before them.
    pub fn gain(&self, verdict: &Verdict) -> (usize, Option<(f64, f64)>) {
        let (Some(series), count) = (verdict.series(), Self::of(verdict).evaluations) else { return (0, None) };
        let rows = verdict.run().resumes().iter().skip(self.resumes).fold(self.rows, |least, &row| least.min(row));
        let kept = series.count_before_row(rows);
        let time = |count: usize| verdict.run().time(series, count.saturating_sub(1));
        (count.saturating_sub(kept), time(count).zip(time(kept)))
    }
}
