//! Trainers that crash, resume, start again, repeat themselves and tear their writes, against a plain
//! model of the rule. The watch has no flag but its patience, and its clock jumps across every window.
//! Set `HISTORIES` for more than the quick share, and `FIRST_SEED` to begin at one that failed.

use std::time::Duration;

use fastrand::Rng;
use rayon::prelude::*;

use crate::support::{Folder, LOG, STOP, Watcher};

/// On both sides of each span that the monitor waits for, or takes for a hurry.
const PAUSES: [u64; 12] =
    [100, 1_000, 3_000, 10_000, 20_000, 70_000, 140_000, 160_000, 300_000, 1_900_000, 2_100_000, 90_000_000];
const QUIET: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
enum Format {
    JsonLines,
    Csv,
    Console,
}

#[derive(Clone, Copy)]
struct Row {
    step: usize,
    loss: Option<f64>,
    val_loss: Option<f64>,
}

impl Row {
    fn line(self, format: Format) -> String {
        let cells = [("step", Some(self.step as f64)), ("loss", self.loss), ("val_loss", self.val_loss)];
        let given = |pair: fn(&str, f64) -> String| {
            cells.iter().filter_map(|&(name, value)| Some(pair(name, value?))).collect::<Vec<_>>()
        };
        match format {
            Format::JsonLines => format!("{{{}}}\n", given(|name, value| format!("\"{name}\": {value}")).join(", ")),
            Format::Csv => {
                cells.map(|(_, value)| value.map(|value| value.to_string()).unwrap_or_default()).join(",") + "\n"
            }
            Format::Console => given(|name, value| format!("{name}: {value}")).join(" | ") + "\n",
        }
    }
}

/// Whether the newest evaluation is one to act on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Newest {
    #[default]
    History,
    /// It came close behind a copy, and may be taken for a part of it.
    Unclear,
    News,
}

/// What really happened in the current fit, with nothing clever in it.
#[derive(Default)]
struct Truth {
    id: Option<u64>,
    rows: Vec<Row>,
    /// The step after which the counter was fresh.
    fresh_after: usize,
    newest: Newest,
}

impl Truth {
    /// The best's step, and the misses that count.
    fn standing(&self) -> (Option<usize>, usize) {
        let (mut best, mut lowest, mut wait) = (None, f64::INFINITY, 0);
        for (step, value) in self.rows.iter().filter_map(|row| Some((row.step, row.val_loss?))) {
            let misses = wait + usize::from(step > self.fresh_after);
            (best, lowest, wait) = if value < lowest { (Some(step), value, 0) } else { (best, lowest, misses) };
        }
        (best, wait)
    }
}

struct History {
    seed: u64,
    random: Rng,
    format: Format,
    patience: usize,
    /// Evaluations have rows of their own, after every so many steps; 0 puts one on each training row.
    steps_apart: usize,
    /// The step at which the fit's validation loss is lowest, but for noise.
    bottom: usize,
    folder: Folder,
    watcher: Watcher,
    truth: Truth,
    /// A copy has been seen, and the log has not been quiet since.
    is_behind_copy: bool,
    /// A stop for an earlier fit that nobody cleared.
    stale_stop: String,
    stops: usize,
}

impl History {
    fn new(seed: u64) -> Self {
        let (mut random, folder) = (Rng::with_seed(seed), Folder::new());
        let patience = random.usize(1..5);
        Self {
            seed,
            format: [Format::JsonLines, Format::Csv, Format::Console][seed as usize % 3],
            patience,
            steps_apart: random.usize(0..3),
            bottom: 0,
            watcher: folder.watcher(LOG, patience as i64),
            folder,
            random,
            truth: Truth::default(),
            is_behind_copy: false,
            stale_stop: String::new(),
            stops: 0,
        }
    }

    fn one_in(&mut self, times: u8) -> bool {
        self.random.u8(..times) == 0
    }

    fn context(&self) -> String {
        let end = |text: String| {
            text.lines()
                .rev()
                .take(30)
                .map(|line| format!("{line}\n"))
                .collect::<Vec<_>>()
                .into_iter()
                .rev()
                .collect::<String>()
        };
        format!(
            "seed {}, patience {}:\n{}{}",
            self.seed,
            self.patience,
            end(self.folder.read(LOG)),
            end(self.watcher.told())
        )
    }

    /// Polls after a pause, and holds any stop against the truth.
    fn look(&mut self, pause: Duration) {
        self.watcher.poll_after(pause);
        if self.folder.read(STOP) == self.stale_stop {
            return;
        }
        let ((best, wait), stop) = (self.truth.standing(), self.folder.json(STOP));
        assert!(wait >= self.patience && self.truth.newest != Newest::History, "a wrong stop, {}", self.context());
        assert_eq!(stop["best"]["step"].as_u64(), best.map(|step| step as u64), "a wrong best, {}", self.context());
        assert_eq!(stop["id"].as_str(), self.truth.id.map(|id| format!("fit{id}")).as_deref(), "{}", self.context());
        (self.truth.newest, self.stops) = (Newest::History, self.stops + 1);
        self.stale_stop = self.folder.read(STOP);
        if self.truth.id.is_some() && self.one_in(3) {
            // It obeys, and the next fit leaves the file where it is.
            self.folder.append(LOG, "{\"event\": \"stopped\"}\n");
            self.begin_fit(true);
        } else {
            self.folder.remove(STOP);
            self.stale_stop.clear();
        }
    }

    fn look_soon(&mut self) {
        let pause = Duration::from_micros(PAUSES[self.random.usize(..PAUSES.len())]);
        self.look(pause);
    }

    /// Once the log is quiet, a stop that is due must have been written.
    fn settle(&mut self) {
        self.look_soon();
        self.look(QUIET);
        self.look(QUIET);
        let (best, wait) = self.truth.standing();
        assert!(wait < self.patience || self.truth.newest != Newest::News, "a missed stop, {}", self.context());
        if best.is_some() {
            let verdict = self.watcher.status().latest().unwrap();
            let found = (verdict.best().and_then(|best| best.position().step()), verdict.wait());
            assert_eq!(found, (best.map(|step| step as f64), wait), "a wrong best or counter, {}", self.context());
        }
        self.is_behind_copy = false;
    }

    fn begin_fit(&mut self, declares: bool) {
        let id = (declares || !self.stale_stop.is_empty()).then(|| self.random.u64(..));
        (self.truth, self.bottom) = (Truth { id, ..Truth::default() }, self.random.usize(1..10));
        let opening = match (self.format, id) {
            (Format::JsonLines, Some(id)) => {
                format!(
                    "{{\"event\": \"start\", \"id\": \"fit{id}\"{}}}\n",
                    if self.one_in(2) { ", \"resume\": false" } else { "" }
                )
            }
            (Format::JsonLines, None) if self.folder.has(LOG) => "{\"event\": \"start\"}\n".to_owned(),
            (Format::JsonLines, None) => String::new(),
            (Format::Csv, _) => "step,loss,val_loss\n".to_owned(),
            (Format::Console, _) if !self.folder.has(LOG) && self.one_in(3) => "Teacher val_loss: 0.31\n".to_owned(),
            (Format::Console, _) => "Loading 50000 examples\n".to_owned(),
        };
        self.folder.append(LOG, opening);
        if self.one_in(5) {
            self.folder.append(LOG, Row { step: 0, loss: Some(0.0), val_loss: Some(0.0) }.line(self.format));
        }
    }

    /// Returns false if the trainer was killed part-way.
    fn write(&mut self, row: Row) -> bool {
        let (line, fit) = (row.line(self.format), self.truth.id);
        // An object is whole without its newline.
        let cut = if self.one_in(5) { self.random.usize(1..line.len() - 1) } else { 0 };
        if cut > 0 {
            self.settle();
            if self.truth.id != fit {
                return true;
            }
            self.folder.append(LOG, &line[..cut]);
            self.look_soon();
            if self.format == Format::JsonLines && self.one_in(4) {
                return false;
            }
        }
        match self.random.u8(..12) {
            // As rsync does it.
            0 if cut == 0 && self.truth.standing().0.is_some() => {
                self.settle();
                if self.truth.id != fit {
                    return true;
                }
                self.folder.replace(LOG, self.folder.read(LOG) + &line);
            }
            1 => self.folder.append(LOG, [&line[cut..], &line].concat()),
            2 => self.folder.append(LOG, [&line[cut..], "Warning: the loader is slow\n"].concat()),
            _ => self.folder.append(LOG, &line[cut..]),
        }
        if row.loss.is_some() && self.truth.rows.last().is_some_and(|last| row.step <= last.step) {
            self.truth.rows.retain(|old| old.step < row.step);
            (self.truth.newest, self.truth.fresh_after) = (Newest::History, self.truth.fresh_after.min(row.step - 1));
        }
        self.truth.rows.push(row);
        if row.val_loss.is_some() {
            self.truth.newest = if self.is_behind_copy { Newest::Unclear } else { Newest::News };
        }
        match self.random.u8(..20) {
            0 => (self.watcher, self.truth.newest) = (self.folder.watcher(LOG, self.patience as i64), Newest::History),
            1..4 => {}
            4..10 => self.settle(),
            _ => self.look_soon(),
        }
        true
    }

    /// A resumed job logs all its rows again, or the file is copied over itself. Both come in pieces.
    fn repeat(&mut self, is_copy: bool) {
        let mut rest = if is_copy {
            self.folder.read(LOG)
        } else {
            self.truth.rows.iter().map(|row| row.line(self.format)).collect()
        };
        self.truth.newest = Newest::History;
        if is_copy {
            self.folder.write(LOG, "");
        }
        while !rest.is_empty() {
            self.folder.append(LOG, rest.drain(..self.random.usize(1..400).min(rest.len())).as_str());
            let pause = PAUSES[self.random.usize(..if is_copy { 9 } else { 4 })];
            self.look(Duration::from_micros(pause));
        }
        self.is_behind_copy = true;
    }

    fn play(mut self) -> usize {
        let (mut step, can_declare) = (0_usize, self.format == Format::JsonLines);
        let declares = can_declare && self.one_in(2);
        self.begin_fit(declares);
        for _ in 0..36 {
            step = if self.truth.rows.is_empty() { 1 } else { step + 1 };
            let loss = Some(2.0 / (step as f64 + 1.0) + self.random.f64() / 100.0);
            let val_loss = Some(1.0 + step.abs_diff(self.bottom) as f64 / 500.0 + self.random.f64() / 100.0);
            let lives = match self.steps_apart {
                0 => self.write(Row { step, loss, val_loss }),
                apart => {
                    self.write(Row { step, loss, val_loss: None })
                        && (step % apart > 0
                            || self.truth.rows.is_empty()
                            || self.write(Row { step, loss: None, val_loss }))
                }
            };
            let last = self.truth.rows.last().map_or(0, |row| row.step);
            let turn = if lives { self.random.u8(..40) } else { 0 };
            if turn < 3 {
                // It resumes from a checkpoint. At its last row's very step it could not be told from a repeat.
                step = if last < 3 || self.one_in(4) {
                    last
                } else {
                    self.random.usize(last.saturating_sub(6).max(1)..last - 1)
                };
                continue;
            } else if turn > 7 || last < 3 {
                continue;
            }
            self.settle();
            match turn {
                _ if self.truth.rows.is_empty() => {}
                3 | 4 => self.begin_fit(declares),
                5 if can_declare && self.stale_stop.is_empty() => {
                    // A second phase, whose steps count on.
                    self.folder.append(LOG, "{\"event\": \"end\"}\n{\"event\": \"start\"}\n");
                    (self.truth.id, self.truth.fresh_after, self.truth.newest) = (None, last, Newest::History);
                }
                6 if self.truth.fresh_after == 0 => self.repeat(false),
                _ => self.repeat(true),
            }
        }
        self.settle();
        self.stops
    }
}

#[test]
fn a_slow_copy_is_known_by_its_first_fit_when_a_second_followed() {
    assert!(History::new(67929).play() > 0);
}

#[test]
fn no_wrong_stop_no_missed_stop_and_no_wrong_best() {
    let number = |name, usual: u64| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (first, histories) = (number("FIRST_SEED", 0), number("HISTORIES", 1500));
    let stops: usize = (first..first + histories).into_par_iter().map(|seed| History::new(seed).play()).sum();
    println!("{histories} histories, {stops} stops");
    assert!(stops as u64 > histories, "too few histories trip the rule to show anything");
}
