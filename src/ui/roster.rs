//! All that the table and its header say of the runs as a whole.
//!
//! Drawing it up takes a look at every run, so among thousands that is done now and then. A frame looks only at the
//! runs on its page, as they are at that moment.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthStr;

use super::table::Order;
use super::{App, protects};
use crate::monitor::{Activity, Status};
use crate::report::ranking::Measure;
use crate::report::{self, Contender};
use crate::rule::Reason;
use crate::sweep::RunId;

/// Up to so many runs, it is drawn up for every frame.
const FEW: usize = 250;
/// For each run past those, it stands so long after a change, and so long while only time passes.
const REST: Duration = Duration::from_micros(600);
const LONG_REST: Duration = Duration::from_millis(10);

pub struct Roster {
    rows: Vec<RunId>,
    names: Vec<String>,
    longest_name: usize,
    differing: Vec<String>,
    is_mixed: bool,
    prunes: bool,
    counts_misses: bool,
    tally: Tally,
}

/// How many logs there are of each kind.
#[derive(Clone, Copy, PartialEq)]
pub struct Tally {
    pub logs: usize,
    pub live: usize,
    pub recent: usize,
    pub armed: usize,
    pub stopped: usize,
    pub pruned: usize,
}

impl Tally {
    fn of(app: &App) -> Self {
        let mut tally = Self { logs: 0, live: 0, recent: 0, armed: 0, stopped: 0, pruned: 0 };
        for watch in app.monitor().shown() {
            let is_guarded = |watch: Status| watch.is_unfinished() && watch.living_guards().any(|it| it.is_armed());
            tally.logs += 1;
            if watch.activity() == Activity::Live {
                *(if app.is_alive(watch) { &mut tally.live } else { &mut tally.recent }) += 1;
            }
            tally.armed += usize::from(protects(watch) || is_guarded(watch));
            if watch.has_stops() {
                let stop = watch.stop_phase(None).filter(|(_, stop)| stop.reason() != Some(Reason::Pruned));
                tally.stopped += usize::from(stop.is_some());
                tally.pruned += report::contenders(watch).filter(|run| run.pruning().is_some()).count();
            }
        }
        tally
    }
}

impl Roster {
    fn of(app: &App) -> Self {
        let table = app.table();
        let names = report::distinctive(&table.iter().map(|(_, run)| run.name()).collect::<Vec<_>>());
        let any = |holds: &dyn Fn(&Contender) -> bool| table.iter().any(|(_, run)| holds(run));
        let prunes = any(&|run| run.verdict.rule().prune);
        Self {
            rows: table.iter().map(|row| row.0).collect(),
            longest_name: names.iter().map(|name| name.width()).max().unwrap_or(0),
            names,
            differing: app.differing().into_iter().map(str::to_owned).collect(),
            is_mixed: any(&|run| Measure::of(&run.verdict) != Measure::of(&table[0].1.verdict)),
            prunes,
            counts_misses: !prunes || any(&|run| run.verdict.rule().auto || !run.verdict.rule().preview),
            tally: Tally::of(app),
        }
    }

    /// Filtered, and in order.
    pub fn rows(&self) -> &[RunId] {
        &self.rows
    }

    pub fn name(&self, row: usize) -> &str {
        &self.names[row]
    }

    pub fn longest_name(&self) -> usize {
        self.longest_name
    }

    /// The settings in which the runs differ.
    pub fn differing(&self) -> Vec<&str> {
        self.differing.iter().map(String::as_str).collect()
    }

    /// The runs are not all judged by one metric.
    pub fn is_mixed(&self) -> bool {
        self.is_mixed
    }

    pub fn prunes(&self) -> bool {
        self.prunes
    }

    pub fn counts_misses(&self) -> bool {
        self.counts_misses
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }
}

/// A roster that is drawn up when first asked for.
#[derive(Default)]
pub struct KeptRoster {
    kept: OnceCell<Kept>,
    has_changed: bool,
}

struct Kept {
    roster: Roster,
    made: Instant,
    /// The filter and the order, and whether all logs had been read.
    terms: (String, (Order, bool), bool),
}

impl App {
    pub(super) fn roster(&self) -> &Roster {
        let draw_up = || Kept {
            roster: Roster::of(self),
            made: self.now(),
            terms: (self.run_filter.clone(), self.order.clone(), self.monitor().is_caught_up()),
        };
        &self.roster.kept.get_or_init(draw_up).roster
    }

    /// Call after each key and each poll. Returns whether a change that it has not shown yet will show now.
    pub(super) fn renew_roster(&mut self, has_changed: bool) -> bool {
        let was_behind = self.roster.has_changed;
        self.roster.has_changed |= has_changed;
        let holds = |kept: &Kept| {
            let (filter, order, was_caught_up) = &kept.terms;
            let many = kept.roster.rows.len().max(kept.roster.tally.logs).saturating_sub(FEW) as u32;
            self.now() < kept.made + many * if self.roster.has_changed { REST } else { LONG_REST }
                && (filter, order) == (&self.run_filter, &self.order)
                && (*was_caught_up || !self.monitor().is_caught_up())
        };
        let is_due = !self.roster.kept.get().is_some_and(holds);
        if is_due {
            self.roster = KeptRoster::default();
        }
        is_due && was_behind
    }
}
