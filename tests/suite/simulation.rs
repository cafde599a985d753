//! Trainers that crash, resume, repeat rows and tear writes, against a plain model of the rule.
//! Set `HISTORIES` for more than the quick share.

use fastrand::Rng;
use stopwatch_tui::source::LogPath;

use crate::support::{Folder, LOG, STOP, Watcher, settings};

#[derive(Clone, Copy)]
struct Row {
    step: usize,
    loss: Option<f64>,
    val_loss: Option<f64>,
}

/// What the manual says, with nothing clever in it.
#[derive(Default)]
struct Model {
    trained: Vec<usize>,
    evaluations: Vec<(usize, f64)>,
    /// The newest evaluation came since the last look.
    has_news: bool,
}

impl Model {
    fn take(&mut self, row: Row) {
        if row.loss.is_some() {
            if self.trained.last().is_some_and(|&last| row.step < last) {
                self.trained.retain(|&step| step < row.step);
                self.evaluations.retain(|&(step, _)| step < row.step);
                self.has_news = false;
            }
            self.trained.push(row.step);
        }
        match (row.val_loss, self.evaluations.last_mut()) {
            (Some(value), Some(last)) if last.0 == row.step => last.1 = value,
            (Some(value), _) => {
                self.evaluations.push((row.step, value));
                self.has_news = true;
            }
            (None, _) => {}
        }
    }

    /// The best's step, and the misses since.
    fn standing(&self) -> (Option<usize>, usize) {
        let (mut best, mut lowest, mut wait) = (None, f64::INFINITY, 0);
        for &(step, value) in &self.evaluations {
            (best, lowest, wait) = if value < lowest { (Some(step), value, 0) } else { (best, lowest, wait + 1) };
        }
        (best, wait)
    }
}

struct History {
    seed: u64,
    random: Rng,
    folder: Folder,
    watcher: Watcher,
    model: Model,
    patience: usize,
    /// Evaluations have rows of their own, after every so many steps; 0 puts one on each training row.
    steps_apart: usize,
    stops: usize,
}

impl History {
    fn watcher(folder: &Folder, patience: usize) -> Watcher {
        let mut settings = settings(patience as i64, true);
        // Named, so that ties and NaNs are judged rather than doubted.
        settings.overrides.metric = Some("val_loss".to_owned());
        Watcher::new(LogPath::file(folder.path(LOG)), &settings)
    }

    fn new(seed: u64) -> Self {
        let (mut random, folder) = (Rng::with_seed(seed), Folder::new());
        let (patience, steps_apart) = (random.usize(1..5), random.usize(0..3));
        Self {
            seed,
            watcher: Self::watcher(&folder, patience),
            folder,
            random,
            model: Model::default(),
            patience,
            steps_apart,
            stops: 0,
        }
    }

    fn look(&mut self) {
        self.watcher.poll();
        let ((best, wait), context) =
            (self.model.standing(), format!("seed {}:\n{}", self.seed, self.folder.read(LOG)));
        let should_stop = std::mem::take(&mut self.model.has_news) && wait >= self.patience;
        assert_eq!(self.folder.has(STOP), should_stop, "a wrong or missed stop, {context}");
        let found =
            self.watcher.watch.latest().map_or((None, 0), |verdict| {
                (verdict.best().map(|best| best.position().step as usize), verdict.wait())
            });
        assert_eq!(found, (best, wait), "a wrong best or counter, {context}");
        if should_stop {
            assert_eq!(self.folder.json(STOP)["best"]["step"].as_u64(), best.map(|step| step as u64), "{context}");
            self.folder.remove(STOP);
            self.stops += 1;
        }
    }

    fn evaluation(&mut self, step: usize) -> f64 {
        match (self.random.u8(..12), self.model.evaluations.last()) {
            (0, _) => f64::NAN,
            (1, Some(&(last, value))) if last < step => value,
            _ => 1.0 / step as f64 + self.random.f64(),
        }
    }

    /// Returns false if the trainer was killed part-way.
    fn write(&mut self, row: Row) -> bool {
        let field =
            |name: &str, value: Option<f64>| value.map(|value| format!(", \"{name}\": {value}")).unwrap_or_default();
        let line =
            format!("{{\"step\": {}{}{}}}\n", row.step, field("loss", row.loss), field("val_loss", row.val_loss));
        let cut = if self.random.u8(..4) == 0 { self.random.usize(1..line.len() - 1) } else { 0 };
        if cut > 0 {
            self.folder.append(LOG, &line[..cut]);
            self.look();
            if self.random.u8(..4) == 0 {
                return false;
            }
        }
        match self.random.u8(..12) {
            0 if !self.model.evaluations.is_empty() => {
                self.look();
                self.folder.replace(LOG, self.folder.read(LOG) + &line[cut..]);
                self.model.take(row);
                // A rewrite is growth if it only adds; any other is history.
                self.look();
                return true;
            }
            1 => self.folder.append(LOG, [&line[cut..], &line].concat()),
            2 => self.folder.append(LOG, [&line[cut..], "Warning: the loader is slow\n"].concat()),
            _ => self.folder.append(LOG, &line[cut..]),
        }
        self.model.take(row);
        match self.random.u8(..20) {
            0 => (self.watcher, self.model.has_news) = (Self::watcher(&self.folder, self.patience), false),
            1..6 => {}
            _ => self.look(),
        }
        true
    }

    fn play(mut self) -> usize {
        let mut step = 0;
        for _ in 0..24 {
            step += 1;
            let (loss, val_loss) = (Some(self.random.f64()), Some(self.evaluation(step)));
            let lives = match self.steps_apart {
                0 => self.write(Row { step, loss, val_loss }),
                apart => {
                    self.write(Row { step, loss, val_loss: None })
                        && (step % apart > 0 || self.write(Row { step, loss: None, val_loss }))
                }
            };
            if !lives || self.random.u8(..12) == 0 {
                // It resumes from a checkpoint, or from nothing.
                step -= self.random.usize(..=step.min(6));
                // Under the same step as its last row it could not be told from a repeat.
                step -= usize::from(self.steps_apart > 0 && step > 0 && self.model.trained.last() == Some(&(step + 1)));
            }
        }
        self.look();
        self.stops
    }
}

#[test]
fn no_wrong_stop_no_missed_stop_and_no_wrong_best() {
    let histories: u64 = std::env::var("HISTORIES").map_or(1000, |count| count.parse().unwrap());
    let stops: usize = (0..histories).map(|seed| History::new(seed).play()).sum();
    println!("{histories} histories, {stops} stops");
    assert!(stops as u64 > histories, "too few histories trip the rule to show anything");
}
