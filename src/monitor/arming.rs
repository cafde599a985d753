//! Whether a watch's rule may stop the job.

use std::path::Path;

use super::{Level, Watch};
use crate::naming::Class;

#[derive(Clone, Debug, PartialEq)]
pub enum Arming {
    Off,
    /// Asked for, and waiting for a metric to judge.
    Waiting,
    /// Asked for, and refused for this reason.
    Refused(String),
    On,
}

impl Watch {
    pub fn arming(&self) -> Arming {
        match self.is_armed.then(|| self.refusal()) {
            None => Arming::Off,
            Some(Some(why)) => Arming::Refused(why),
            Some(None) if self.is_metric_settled() => Arming::On,
            Some(None) => Arming::Waiting,
        }
    }

    /// Why the rule may not be armed.
    pub fn refusal(&self) -> Option<String> {
        let log = self.log();
        if !self.stops.can_reach_trainer() {
            return Some("a pipe has no place for a stop file; pass --stop-file PATH or --on-stop CMD".to_owned());
        }
        if self.shares_stop {
            return Some(
                "--stop-file names one job's file, but there are several logs; start one watcher for each".to_owned(),
            );
        }
        let no_direction = || {
            let metric = log.metric().filter(|_| log.mode().is_none())?;
            Some(format!("the name {metric} does not say which direction is better; pass --mode min or --mode max"))
        };
        let missing_field = || {
            let (flag, name) = log.missing_fields().next().filter(|_| log.metric().is_some())?;
            Some(format!("the log has no field {name}, which {flag} names; check its spelling"))
        };
        let no_room = || {
            let sign = log.mode().filter(|_| log.metric().is_some())?.sign();
            (self.rule.target? * sign >= self.rule.diverge? * sign).then(|| {
                "--target is no better than --diverge, so every value would stop the job; check both, and --mode"
                    .to_owned()
            })
        };
        self.unwritable.clone().or_else(|| log.doubt()).or_else(no_direction).or_else(missing_field).or_else(no_room)
    }

    /// Whether the metric has come twice in a run that is going on. Until then a better candidate
    /// may be only a row away, since the series of one evaluation can come apart.
    fn has_come_twice(&self) -> bool {
        let log = self.log();
        log.runs.iter().any(|run| !run.is_superseded && run.count(log.catalog.choice.watched) > 1)
    }

    fn is_metric_settled(&self) -> bool {
        let log = self.log();
        let is_beyond_rivals =
            |watched| log.overrides().metric.is_some() || log.catalog.entry(watched).meaning.class == Class::Loss;
        log.catalog.choice.watched.is_some_and(is_beyond_rivals) || self.has_come_twice()
    }

    /// While armed, the metric stays fixed.
    pub(super) fn pin_metric(&mut self) {
        let before = self.log().catalog.choice.watched;
        if !self.is_armed {
            self.feed.log.pin(None);
        } else if self.log().pinned().is_none() && self.has_come_twice() && self.arming() == Arming::On {
            self.feed.log.pin(self.log().metric().map(str::to_owned));
        }
        if before != self.log().catalog.choice.watched {
            self.judge();
        }
    }

    /// Tests that a stop could be written, until it could. Returns whether the answer changed.
    pub(super) fn test_place(&mut self) -> bool {
        if !self.is_armed || self.is_place_tested {
            return false;
        }
        // The trainer has yet to make the log's folder, where the stop file goes too.
        let is_unmade =
            |folder: &&Path| self.feed.is_missing && *folder != "" && matches!(folder.try_exists(), Ok(false));
        let unmade = self.feed.place.path.parent().filter(is_unmade);
        let unwritable = self
            .stops
            .files
            .test_writable(|path| unmade.is_some() && path.parent() == unmade)
            .err()
            .map(|error| error.to_string());
        self.is_place_tested = unmade.is_none() && unwritable.is_none();
        std::mem::replace(&mut self.unwritable, unwritable) != self.unwritable
    }

    /// Makes a preview's patience the real one.
    pub fn arm(&mut self) -> Result<(), String> {
        (self.is_armed, self.is_place_tested) = (true, false);
        self.test_place();
        if let Some(why) = self.refusal() {
            self.disarm();
            return Err(why);
        }
        self.rule.preview &= self.rule.can_fire();
        self.pin_metric();
        self.judge();
        let is_tripped = self.latest().is_some_and(|verdict| verdict.tripped().is_some());
        self.journal.add(
            Level::Note,
            format!("armed: {}{}", self.rule.describe(), if is_tripped { "; stops at the next miss" } else { "" }),
        );
        Ok(())
    }

    pub fn disarm(&mut self) {
        (self.is_armed, self.unwritable) = (false, None);
        self.pin_metric();
    }
}
