//! What a run's own data says about the rule it is under.

use super::Verdict;
use crate::text;

impl Verdict<'_> {
    /// One line each, the weightiest first.
    pub fn advice(&self) -> Vec<String> {
        [self.caution(), self.on_short_patience(), self.on_last_weights()].into_iter().flatten().collect()
    }

    /// What is odd about the series or the direction that the user chose.
    pub fn caution(&self) -> Option<String> {
        let usual = self.log.catalog.entry(self.watched?).meaning.mode().filter(|&usual| Some(usual) != self.mode);
        let against_name = usual.map(|usual| {
            format!(
                "--mode goes against the name {}, which suggests {}",
                self.metric().unwrap_or_default(),
                usual.name()
            )
        });
        against_name.or_else(|| self.on_training_series())
    }

    fn on_training_series(&self) -> Option<String> {
        let metric = self.metric()?;
        self.log
            .catalog
            .is_training(self.watched?)
            .then(|| format!("{metric} looks like a training series, which cannot show overfitting"))
    }

    fn on_short_patience(&self) -> Option<String> {
        let wait = self.detector?.longest_recovery;
        (wait > 0 && wait >= self.patience()).then(|| {
            format!(
                "a new best once came after {}; patience {} loses that, {} would not",
                text::count(wait, "miss"),
                self.patience(),
                wait + 1
            )
        })
    }

    fn on_last_weights(&self) -> Option<String> {
        let (best, last) = (self.best()?, self.newest()?);
        let worse_by = (last.value.0 - best.value.0) * self.mode?.sign();
        let share = if best.value.0 == 0.0 {
            String::new()
        } else {
            format!(" ({})", text::percent(worse_by / best.value.0.abs()))
        };
        (worse_by > 0.0 && worse_by.is_finite()).then(|| {
            format!("the last weights are {}{share} worse than those of {}", text::value(worse_by), best.place())
        })
    }
}
