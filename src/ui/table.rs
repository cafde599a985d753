//! The table of runs: which are listed, in what order, and which are marked or drawn.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

use super::App;
use crate::chart::Subject;
use crate::control::Level;
use crate::report::ranking::{Measure, Rank};
use crate::report::settings::{self, Condition};
use crate::report::{self, Contender};
use crate::sweep::RunId;

/// With no runs marked, the overlay shows this many from the top of the table.
const RUNS_IN_OVERLAY: usize = 5;
const MOST_IN_OVERLAY: usize = 99;

#[derive(Clone, PartialEq, Eq)]
pub enum Order {
    Best,
    Setting(String),
    Name,
    State,
    Wait,
    Age,
}

/// The one after `current`, or before it, going round.
pub(super) fn next<Item: PartialEq>(mut all: Vec<Item>, current: &Item, way: isize) -> Item {
    let at = all.iter().position(|item| item == current).unwrap_or(0);
    all.swap_remove((at as isize + way).rem_euclid(all.len() as isize) as usize)
}

impl App {
    fn runs(&self) -> impl Iterator<Item = (RunId, Contender<'_>)> {
        let wants_all = !self.has_many_logs();
        let watches = self.monitor().statuses().enumerate().filter(|(_, watch)| watch.is_shown());
        let runs = watches.flat_map(|(at, watch)| report::all_runs(watch).map(move |run| ((at, run.run), run)));
        runs.filter(move |(_, run)| wants_all || !run.verdict.run().is_superseded())
    }

    /// The settings in which the runs differ, whatever the filter leaves of them.
    pub(super) fn differing(&self) -> Vec<&str> {
        let watches = self.monitor().shown();
        settings::differing(watches.flat_map(|watch| (0..watch.log().runs().len()).map(move |run| watch.params(run))))
    }

    /// The rows, filtered and in order.
    pub(super) fn table(&self) -> Vec<(RunId, Contender<'_>)> {
        let conditions: Vec<Condition> = self.run_filter.split_whitespace().flat_map(str::parse).collect();
        let is_listed = |run: &Contender| conditions.iter().all(|condition| condition.admits(run));
        let mut rows = Vec::with_capacity(self.monitor().statuses().len());
        rows.extend(self.runs().filter(|(_, run)| is_listed(run)));
        for (id, run) in rows.iter_mut().filter(|(_, run)| self.replay.is_some() || run.watch.sooner(run.run).is_some())
        {
            run.verdict = self.verdict_of(*id).unwrap_or(run.verdict);
        }
        let mut counts: BTreeMap<_, f64> = BTreeMap::new();
        rows.iter().for_each(|(_, run)| *counts.entry(Measure::of(&run.verdict)).or_default() += 1.0);
        let key = |run: &Contender| match self.order.0 {
            // The metric that most runs have comes first.
            Order::Best => run.verdict.metric().map_or(0.0, |_| -counts[&Measure::of(&run.verdict)]),
            Order::State => f64::from(run.watch.activity() as u8),
            Order::Wait => -(run.verdict.wait() as f64) / run.verdict.patience().max(1) as f64,
            Order::Age => run.watch.age().map_or(f64::MAX, f64::floor),
            Order::Setting(_) | Order::Name => 0.0,
        };
        let mut keys: Vec<_> =
            rows.iter().enumerate().map(|(at, (_, run))| (key(run), Rank::of(&run.verdict), at)).collect();
        keys.sort_by(|a, b| {
            let (ours, theirs) = (&rows[a.2].1, &rows[b.2].1);
            let order = match &self.order.0 {
                Order::Best => a.0.total_cmp(&b.0).then(a.1.order(b.1)),
                Order::Setting(name) => {
                    settings::order(ours.params().get(name), theirs.params().get(name)).then(a.1.order(b.1))
                }
                Order::Name => ours.watch.path().cmp(theirs.watch.path()).then(a.2.cmp(&b.2)),
                _ => a.0.partial_cmp(&b.0).unwrap_or(Ordering::Equal),
            };
            if self.order.1 { order.reverse() } else { order }
        });
        keys.into_iter().map(|(.., at)| rows[at].clone()).collect()
    }

    /// The marked runs; with none marked, the top of the table and the selected one. One axis has one metric.
    pub(super) fn overlay(&self, selection: Option<RunId>) -> Vec<RunId> {
        let measure = |id| self.verdict_of(id).map(|verdict| Measure::of(&verdict));
        if let Some(&first) = self.marked.first() {
            let wanted = selection.filter(|&id| self.marked.iter().any(|&other| measure(other) == measure(id)));
            let wanted = measure(wanted.unwrap_or(first));
            return self.marked.iter().copied().filter(|&id| measure(id) == wanted).take(MOST_IN_OVERLAY).collect();
        }
        let wanted = selection.and_then(measure);
        let rows = self.roster().rows().iter().copied();
        let mut runs: Vec<_> = rows.filter(|&id| measure(id) == wanted).take(RUNS_IN_OVERLAY).collect();
        runs.extend(selection.filter(|id| !runs.contains(id) && self.roster().rows().contains(id)));
        runs
    }

    /// The rows on the selected run's page, with that run's row.
    pub(super) fn page(&self, length: usize) -> (Range<usize>, usize) {
        let (rows, selection, length) = (self.roster().rows(), self.selection(), length.max(1));
        let chosen = rows.iter().position(|&id| Some(id) == selection).unwrap_or(0);
        let first = chosen / length * length;
        (first..rows.len().min(first + length), chosen)
    }

    pub(super) fn contender(&self, id: RunId) -> Option<Contender<'_>> {
        Some(Contender { watch: self.monitor().status(id.0), run: id.1, verdict: self.verdict_of(id)? })
    }

    pub(super) fn overlay_subject(&self, runs: &[RunId]) -> Subject<'_> {
        let runs = runs.iter().filter_map(|&id| self.contender(id));
        let (verdicts, names): (Vec<_>, Vec<_>) = runs.map(|run| (run.verdict, run.name())).unzip();
        Subject::overlay(verdicts.into_iter().zip(report::distinctive(&names)))
    }

    pub(super) fn change_order(&mut self) {
        let by_settings = self.roster().differing().into_iter().map(|name| Order::Setting(name.to_owned()));
        let all =
            [Order::Best].into_iter().chain(by_settings).chain([Order::Name, Order::State, Order::Wait, Order::Age]);
        self.order = (next(all.collect(), &self.order.0, 1), false);
    }

    /// From the curves through each setting, and back to the curves.
    pub(super) fn change_setting(&mut self, way: isize) {
        let all: Vec<_> =
            [None].into_iter().chain(self.roster().differing().into_iter().map(|name| Some(name.to_owned()))).collect();
        if all.len() == 1 {
            self.say(
                Level::Note,
                "these runs differ in no known setting; log params, or save a config.json beside each log",
            );
        }
        self.against = next(all, &self.against, way);
    }

    pub(super) fn mark(&mut self) {
        match self.selection() {
            Some(id) if self.marked.contains(&id) => self.marked.retain(|&other| other != id),
            chosen => self.marked.extend(chosen),
        }
    }

    pub(super) fn mark_all(&mut self) {
        self.marked = if self.marked.is_empty() { self.roster().rows().to_vec() } else { Vec::new() };
    }

    /// The marked runs that are listed and that a stop would still reach. A log's stop is for its newest run only.
    pub(super) fn marked_to_stop(&self) -> Vec<(RunId, Contender<'_>)> {
        let is_going = |run: &Contender| {
            let is_asked = run.watch.standing(Some(&run.verdict)).is_some_and(|stop| !stop.is_old());
            !(run.verdict.run().is_over() || run.watch.is_over() || is_asked)
        };
        let runs = self.table().into_iter().filter(|(id, _)| self.marked.contains(id));
        // Among bags, a run with no name has no stop file but the whole job's.
        runs.filter(|(_, run)| is_going(run) && (run.verdict.run().name().is_some() || !run.watch.log().has_bags()))
            .collect()
    }

    pub(super) fn stop_marked(&mut self) {
        let stop = |((at, number), run): (RunId, Contender)| (at, run.verdict.run().name().map(|_| number));
        for (at, bag) in self.marked_to_stop().into_iter().map(stop).collect::<Vec<_>>() {
            self.stop_by_hand(at, bag);
        }
        self.marked.clear();
    }
}
