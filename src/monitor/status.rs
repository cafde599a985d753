//! How a watch is doing, in terms for people.

use std::time::{Duration, Instant};

use super::{Standing, Watch};
use crate::source::Layout;
use crate::store::Ending;
use crate::verdict::Verdict;
use crate::{limits, text};

/// A log is idle after this long without a row, or after some of its own evaluations' time if that is more.
const LEAST_STALL: f64 = 60.0;
const EVALUATIONS_TO_STALL: f64 = 3.0;
/// A trainer that polls may still finish what it is doing.
const TIME_TO_LEAVE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Live,
    Loading,
    /// It grew while watched, and has stopped growing.
    Stalled,
    Waiting,
    Idle,
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopPhase {
    /// The file was there before watching began.
    Old,
    Requested,
    /// Evaluations keep coming, so the trainer may not be polling.
    StillLogging,
    Acknowledged,
}

impl Watch {
    /// Seconds since the log was written. Our own clock is used where it can be, as it never jumps.
    pub fn age(&self, now: Instant) -> Option<f64> {
        let by_file = || self.feed.reader.modified().map(|written| written.elapsed().unwrap_or_default());
        self.grew.map(|grew| now.saturating_duration_since(grew)).or_else(by_file).map(|age| age.as_secs_f64())
    }

    /// From the rows' own times, or else from when they came.
    pub fn seconds_per_evaluation(&self, verdict: &Verdict) -> Option<f64> {
        verdict.seconds_per_evaluation().or_else(|| {
            let (first, last) = (self.arrivals.first()?, self.arrivals.last()?);
            (last.1 > first.1).then(|| (last.0 - first.0).as_secs_f64() / (last.1 - first.1) as f64)
        })
    }

    /// How long a silence may last before it is remarked on.
    pub fn stall_seconds(&self) -> f64 {
        let pace = self.latest().and_then(|verdict| self.seconds_per_evaluation(&verdict));
        LEAST_STALL.max(EVALUATIONS_TO_STALL * pace.unwrap_or(0.0))
    }

    /// Where training rows come between evaluations, a silence as long as one is already too long.
    fn is_fresh(&self, age: f64) -> bool {
        let logs_often = || self.latest().is_some_and(|verdict| verdict.rows >= 4 * verdict.evaluations);
        age < LEAST_STALL || age < self.stall_seconds() / if logs_often() { EVALUATIONS_TO_STALL } else { 1.0 }
    }

    pub fn last_evaluation(&self) -> Option<Instant> {
        self.arrivals.last().map(|arrival| arrival.0)
    }

    pub fn is_pipe_closed(&self) -> bool {
        matches!(&self.feed.place.layout, Layout::Pipe(pipe) if pipe.is_closed())
    }

    pub fn activity(&self, now: Instant) -> Activity {
        match self.age(now) {
            _ if !self.feed.is_caught_up => Activity::Loading,
            _ if self.log().ending.is_some() || self.is_pipe_closed() || self.has_outlived_trainer => {
                Activity::Finished
            }
            _ if self.feed.is_missing || self.log().runs.is_empty() => Activity::Waiting,
            Some(age) if self.is_fresh(age) => Activity::Live,
            _ if self.grew.is_some() => Activity::Stalled,
            _ => Activity::Idle,
        }
    }

    pub fn stop_phase(&self, verdict: Option<&Verdict>) -> Option<(StopPhase, &Standing)> {
        if verdict.is_some_and(|verdict| verdict.run.is_superseded) {
            return None;
        }
        let standing = self.stops.standing(verdict.and_then(|verdict| verdict.run.name.as_deref()))?;
        let ending = verdict.and_then(|verdict| verdict.run.ending).or(self.log().ending);
        let comes_late = self.last_evaluation().is_some_and(|last| last > standing.noticed + TIME_TO_LEAVE);
        let count = verdict.map_or(0, |verdict| verdict.evaluations);
        let phase = match ending {
            _ if self.has_outlived_trainer && !standing.is_old => StopPhase::Acknowledged,
            Some(Ending::Stopped | Ending::Finished) => StopPhase::Acknowledged,
            None if standing.is_old => StopPhase::Old,
            None if count > standing.evaluations + usize::from(!comes_late) => StopPhase::StillLogging,
            None => StopPhase::Requested,
        };
        Some((phase, standing))
    }

    /// A file met in a folder is shown only once it holds a metric.
    pub fn is_shown(&self) -> bool {
        let log = self.log();
        let is_curve = |run: &crate::store::Run| run.frontier.is_known() || run.rows.len() > 1;
        !self.is_found || (log.has_metrics() && log.runs.iter().any(is_curve))
    }

    /// The flags that name something the log lacks, each with the nearest names that it has.
    pub fn missing_names(&self) -> Option<String> {
        let (log, overrides) = (self.log(), self.log().overrides());
        let series = [("--metric", &overrides.metric), ("--train", &overrides.train)];
        let mut missing = series
            .into_iter()
            .filter_map(|(flag, name)| Some((flag, name.as_deref().filter(|name| log.catalog.find(name).is_none())?)));
        let (flag, name) = missing.next().or_else(|| log.missing_fields().next())?;
        let nearest = log.catalog.nearest_names(name);
        let hint =
            if nearest.is_empty() { String::new() } else { format!("; the nearest names are {}", nearest.join(", ")) };
        Some(format!("has no {}, which {flag} names{hint}", text::printable(name)))
    }

    /// Why evaluations that the trainer may be writing are not being seen.
    pub fn deafness(&self) -> Option<String> {
        let (log, feed) = (self.log(), &self.feed);
        let unread = feed.reader.unread();
        match log.stand_in() {
            _ if feed.is_missing && !log.runs.is_empty() => {
                Some("the file is gone; this is its last state, until it comes back".to_owned())
            }
            _ if feed.awaits_rewrite() && unread.skipped > 1 => Some(
                "the file was replaced by one with no metrics in it; if it is a table, it needs its header".to_owned(),
            ),
            Some(other) => Some(format!(
                "the newest run keeps logging {other} but not {}; to watch that, pass --metric",
                log.metric()?
            )),
            None => None,
        }
    }

    /// Why a log that has been read gives nothing to show.
    pub fn emptiness(&self) -> Option<String> {
        let unread = self.feed.reader.unread();
        Some(match () {
            () if self.problem.is_some() => return self.problem.clone(),
            () if !self.log().runs.is_empty() && self.log().catalog.ids().next().is_some() => return None,
            () if self.feed.is_missing => "does not exist; check the path".to_owned(),
            () if self.feed.reader.progress().1 == 0 => "is empty; has the trainer flushed it yet?".to_owned(),
            () if unread.unfinished_document => {
                "is JSON that ends half-way; try again when it has been written".to_owned()
            }
            () if unread.invalid_document => format!(
                "is not valid JSON, or is nested over {} deep; mend it, or write one object a line",
                limits::NESTING
            ),
            () if unread.overlong > 0 => format!(
                "has no metrics in lines under the limit of {} MiB; write one row a line",
                limits::RECORD_BYTES >> 20
            ),
            () if unread.skipped == 1 && self.log().records == 0 => {
                "has one line and no metrics in it; if that is a header, there are no rows yet".to_owned()
            }
            () => format!(
                "has no metrics: no names with numbers in {}; for unusual text, pass --pattern with named groups",
                text::count(
                    unread.skipped + self.log().records as usize + usize::from(unread.unfinished_record),
                    "line"
                )
            ),
        })
    }

    /// Whatever was dropped, replaced or guessed.
    pub fn notices(&self) -> Vec<String> {
        let (log, feed, unread) = (self.log(), &self.feed, self.feed.reader.unread());
        let counted =
            |count: usize, noun: &str, what: &str| (count > 0).then(|| format!("{} {what}", text::count(count, noun)));
        let when = |applies: bool, text: &str| applies.then(|| text.to_owned());
        let latest = self.latest();
        let others = [
            when(
                log.metric().is_none() && log.overrides().metric.is_none(),
                "no validation series, so nothing is judged or stopped; log one, or name a series with --metric",
            ),
            when(
                log.metric().is_some() && log.mode().is_none(),
                "the metric's name does not say which direction is better; pass --mode min or --mode max",
            ),
            latest.and_then(|verdict| verdict.hold()),
            when(
                log.runs.len() > 1 && log.metric().is_some() && latest.is_some_and(|verdict| verdict.evaluations == 0),
                "the newest run has no evaluation yet",
            ),
            counted(
                unread.damaged,
                "row",
                "skipped: cut short, corrupt, nested too deep, or with the wrong number of columns",
            ),
            counted(unread.overlong, "line", &format!("skipped: over the limit of {} MiB", limits::RECORD_BYTES >> 20)),
            when(unread.unfinished_record, "the last line or record has not ended, and is not read until it does"),
            when(
                latest.is_some_and(|verdict| verdict.run.is_open),
                "the last row has no newline; it counts, but cannot fire a stop until it ends",
            ),
            when(feed.awaits_rewrite(), "the file is being rewritten; this is its last good state"),
            self.deafness(),
            counted(feed.replacements, "replacement", "of the file, each read from its start"),
            counted(feed.rotations, "rotation", "of the file, each carrying on the run"),
        ];
        log.doubt().into_iter().chain(others.into_iter().flatten()).chain(log.notices.lines()).collect()
    }
}
