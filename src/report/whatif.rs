//! `whatif`, as a table or as JSON.

mod sweep;

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use sweep::Comparison;

use super::{Contender, aligned, ranking};
use crate::monitor::Activity;
use crate::naming::Mode;
use crate::text;
use crate::verdict::{Diagnostic, Outcome, Point, Terms, Tolerance, WhatIf};

const ROWS_IN_TABLE: usize = 24;
/// `--auto` and `--prune` take far longer to try than every patience does.
const MOST_RUNS_UNASKED: usize = 50;
pub const HEADER: [&str; 6] = ["patience", "stops at", "keeps", "saves", "time saved", "loses"];

/// One run, and what each rule of its own would have done to it.
struct Case<'a> {
    run: Contender<'a>,
    whatif: WhatIf<'a>,
    /// `None` if it was not tried.
    auto: Option<Outcome<'a>>,
}

pub struct Study<'a> {
    /// In the order of their names.
    cases: Vec<Case<'a>>,
    /// One for each metric, if there are several runs.
    comparisons: Vec<Comparison<'a>>,
    tolerance: Tolerance,
}

pub fn cells(outcome: &Outcome) -> [String; 6] {
    [
        outcome.patience.map_or("auto".to_owned(), |patience| text::position(patience as f64)),
        outcome.stop.map_or("never".to_owned(), |stop| stop.place()),
        outcome.best.map_or("nothing".to_owned(), |best| best.describe()),
        text::percent(outcome.saved.0),
        outcome.saved_seconds.map_or("-".to_owned(), |seconds| text::duration(seconds.0)),
        outcome.lost.map_or("-".to_owned(), |lost| text::value(lost.0.abs())),
    ]
}

/// By a stop, or by ending before its plan did.
pub fn is_cut_short(run: &Contender) -> bool {
    let has_ended = run.watch.is_over() || run.watch.activity() == Activity::Idle;
    let has_room = run.verdict.evaluations_to_come().is_some_and(|count| count >= 1.0);
    run.watch.is_cut_short(&run.verdict) || (has_ended && has_room)
}

impl Case<'_> {
    fn lines(&self) -> Vec<String> {
        let Self { run, whatif, auto } = self;
        let optimum = run.verdict.optimum().map(|best| format!(", best {}", best.describe())).unwrap_or_default();
        let evaluations = text::count(run.verdict.evaluations(), "evaluation");
        let title = format!("{}: {}, {evaluations}{optimum}", run.name(), run.verdict.metric().unwrap_or_default());
        let patiences = whatif.highlights(ROWS_IN_TABLE).into_iter().map(|patience| whatif.outcome(patience));
        let rows = auto.iter().copied().chain(patiences).map(|outcome| cells(&outcome));
        let table = aligned(&[HEADER.map(str::to_owned)].into_iter().chain(rows).collect::<Vec<_>>());
        let note = is_cut_short(run).then(|| format!("note: {}", Diagnostic::CutShort));
        [title].into_iter().chain(table.into_iter().chain(note).map(|line| format!("  {line}"))).collect()
    }
}

impl<'a> Study<'a> {
    /// Pruning is tried as if so many workers had taken the runs in turn.
    pub fn new(mut runs: Vec<Contender<'a>>, tolerance: Tolerance, workers: usize) -> Self {
        runs.sort_by_key(|run| (run.watch.path(), run.run));
        let is_tried = |is_asked: fn(&Contender) -> bool| runs.len() <= MOST_RUNS_UNASKED || runs.iter().any(is_asked);
        let (tries_auto, tries_prune) =
            (is_tried(|run| run.verdict.rule().auto), is_tried(|run| run.verdict.rule().prune));
        let case = |run: Contender<'a>| {
            let whatif = WhatIf::new(run.verdict);
            let terms = Terms { rule: &whatif.auto_rule(), overrides: run.watch.overrides() };
            let auto = tries_auto.then(|| whatif.outcome_of(None, whatif.auto_trip(&run.verdict.trial(terms))));
            Case { run, whatif, auto }
        };
        let mut study = Self { cases: runs.into_iter().map(case).collect(), comparisons: Vec::new(), tolerance };
        if study.cases.len() > 1 {
            let groups = ranking::by_measure((0..study.cases.len()).collect(), |&at| study.cases[at].run.verdict);
            let groups = groups.into_iter().flat_map(|members| study.by_data(members)).collect::<Vec<_>>();
            let compare = |members| Comparison::new(&study, members, tries_prune.then_some(workers));
            study.comparisons = groups.into_iter().map(compare).collect();
        }
        study
    }

    /// Each data set that has a winner of its own, and then the rest.
    fn by_data(&self, members: Vec<usize>) -> Vec<Vec<usize>> {
        let measure = |run: &Contender| run.watch.kin(run.run).ok().map(|kin| kin.measure());
        let winners: Vec<_> =
            ranking::winners(members.iter().map(|&at| &self.cases[at].run)).into_iter().map(measure).collect();
        let mut groups = vec![Vec::new(); winners.len() + 1];
        for at in members {
            let own = measure(&self.cases[at].run);
            groups[winners.iter().position(|winner| *winner == own).unwrap_or(winners.len())].push(at);
        }
        groups.retain(|group| !group.is_empty());
        groups
    }

    /// The runs that have a value to keep.
    fn keeping(&self) -> impl Iterator<Item = &Case<'a>> {
        self.cases.iter().filter(|case| case.run.verdict.optimum().is_some())
    }

    /// The smallest patience that is within the tolerance in every run.
    fn recommended(&self) -> Option<usize> {
        self.keeping().try_fold(1, |most, case| Some(case.whatif.smallest_within(self.tolerance)?.max(most)))
    }

    fn conclusion(&self) -> String {
        let count = self.keeping().count();
        let (tolerance, runs) = (self.tolerance.describe(), text::count(count, "run"));
        let Some(patience) = self.recommended() else {
            return format!(
                "No patience loses as little as {tolerance} in all of {runs}: the rule's other settings give up more than that."
            );
        };
        format!(
            "Patience {patience} is the smallest that loses no more than {tolerance} in any run. This is hindsight on {runs}: the next may need more."
        )
    }

    fn auto_conclusion(&self) -> String {
        let tried: Vec<_> = self.keeping().filter_map(|case| Some((&case.whatif, case.auto?))).collect();
        if tried.is_empty() {
            return format!("To try --auto or --prune on more than {MOST_RUNS_UNASKED} runs, pass that flag.");
        }
        let losses = tried.iter().filter(|(whatif, outcome)| !whatif.is_within(outcome, self.tolerance)).count();
        format!(
            "With no hindsight, --auto loses more than {} in {losses} of {}.",
            self.tolerance.describe(),
            text::count(tried.len(), "run")
        )
    }

    pub fn lines(&self) -> Vec<String> {
        let tables = match &self.cases[..] {
            [only] => vec![only.lines()],
            _ => self.comparisons.iter().map(|comparison| comparison.lines(self)).collect(),
        };
        let tables = tables.into_iter().flat_map(|table| table.into_iter().chain([String::new()]));
        tables.chain([self.conclusion(), self.auto_conclusion()]).collect()
    }

    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Report<'a> {
            tolerance: Option<f64>,
            tolerance_percent: Option<f64>,
            recommended_patience: Option<usize>,
            conclusion: String,
            sweeps: &'a [Comparison<'a>],
            runs: Vec<RunReport<'a>>,
        }
        #[derive(Serialize)]
        struct RunReport<'a> {
            log: String,
            name: Option<&'a str>,
            metric: Option<&'a str>,
            mode: Option<Mode>,
            evaluations: usize,
            cut_short: bool,
            /// The evaluation at which it is pruned.
            stop: Option<usize>,
            optimum: Option<Point<'a>>,
            auto: Option<&'a Outcome<'a>>,
            #[serde(serialize_with = "every_outcome")]
            outcomes: &'a WhatIf<'a>,
        }
        fn every_outcome<S: Serializer>(whatif: &&WhatIf, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq((1..=whatif.last_patience()).map(|patience| whatif.outcome(patience)))
        }
        let mut stops = vec![None; self.cases.len()];
        self.comparisons.iter().flat_map(Comparison::stops).for_each(|(at, stop)| stops[at] = stop);
        let runs = self.cases.iter().zip(stops).map(|(Case { run, whatif: outcomes, auto }, stop)| {
            let Contender { watch, verdict, .. } = run;
            RunReport {
                auto: auto.as_ref(),
                stop: stop.and_then(|stop| verdict.point(stop)).map(|stop| stop.number),
                log: watch.path().to_string_lossy().into_owned(),
                name: verdict.run().name(),
                metric: verdict.metric(),
                mode: verdict.mode(),
                evaluations: verdict.evaluations(),
                cut_short: is_cut_short(run),
                optimum: verdict.optimum(),
                outcomes,
            }
        });
        let (tolerance, tolerance_percent) = match self.tolerance {
            Tolerance::Amount(amount) => (Some(amount), None),
            Tolerance::Percent(percent) => (None, Some(percent)),
        };
        let report = Report {
            tolerance,
            tolerance_percent,
            sweeps: &self.comparisons,
            recommended_patience: self.recommended(),
            conclusion: self.conclusion(),
            runs: runs.collect(),
        };
        super::json::write_line(out, &report)
    }
}
