//! `whatif`, as a table or as JSON.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::{Contender, aligned};
use crate::monitor::Activity;
use crate::naming::Mode;
use crate::text;
use crate::verdict::{Diagnostic, Outcome, Point, Terms, WhatIf};

const ROWS_IN_TABLE: usize = 24;
/// `--auto` takes far longer to try than every patience does.
const MOST_RUNS_UNASKED: usize = 50;
pub const HEADER: [&str; 6] = ["patience", "stops at", "keeps", "saves", "time saved", "loses"];

pub struct Study<'a> {
    runs: Vec<(Contender<'a>, WhatIf<'a>)>,
    /// What `--auto` would have done in each. Empty if it was not tried.
    auto: Vec<Outcome<'a>>,
    tolerance: f64,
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

impl<'a> Study<'a> {
    pub fn new(runs: Vec<Contender<'a>>, tolerance: f64) -> Self {
        let runs: Vec<_> = runs.into_iter().map(|run| (run.clone(), WhatIf::new(run.verdict))).collect();
        let tries_auto = runs.len() <= MOST_RUNS_UNASKED || runs.iter().any(|(run, _)| run.verdict.rule().auto);
        let try_auto = |(run, whatif): &(Contender<'a>, WhatIf<'a>)| {
            let judge = run.verdict.trial(Terms { rule: &whatif.auto_rule(), overrides: run.watch.overrides() });
            whatif.outcome_of(None, whatif.auto_trip(&judge))
        };
        Self { auto: runs.iter().filter(|_| tries_auto).map(try_auto).collect(), runs, tolerance }
    }

    /// The smallest patience that is within the tolerance in every run.
    fn recommended(&self) -> Option<usize> {
        self.runs.iter().try_fold(1, |most, (_, whatif)| Some(whatif.smallest_within(self.tolerance)?.max(most)))
    }

    fn conclusion(&self) -> String {
        let (tolerance, runs) = (text::exact(self.tolerance), text::count(self.runs.len(), "run"));
        let Some(patience) = self.recommended() else {
            return format!(
                "No patience loses as little as {tolerance} in all of {runs}: the rule's other settings give up more than that."
            );
        };
        let saved =
            self.runs.iter().map(|(_, whatif)| whatif.outcome(patience).saved.0).sum::<f64>() / self.runs.len() as f64;
        format!(
            "Patience {patience} is the smallest that loses no more than {tolerance} in any run, and saves {} on average. This is hindsight on {runs}: the next may need more.",
            text::percent(saved)
        )
    }

    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (at, (run, whatif)) in self.runs.iter().enumerate() {
            let verdict = &run.verdict;
            let optimum = verdict.optimum().map(|best| format!(", best {}", best.describe())).unwrap_or_default();
            lines.push(format!(
                "{}: {}, {}{optimum}",
                run.name(),
                verdict.metric().unwrap_or_default(),
                text::count(verdict.evaluations(), "evaluation")
            ));
            let rows = whatif.highlights(ROWS_IN_TABLE).into_iter().map(|patience| cells(&whatif.outcome(patience)));
            lines.extend(
                aligned(
                    &[HEADER.map(str::to_owned)]
                        .into_iter()
                        .chain(self.auto.get(at).map(cells))
                        .chain(rows)
                        .collect::<Vec<_>>(),
                )
                .into_iter()
                .map(|line| format!("  {line}")),
            );
            lines.extend(is_cut_short(run).then(|| format!("  note: {}", Diagnostic::CutShort)));
            lines.push(String::new());
        }
        lines.push(self.conclusion());
        lines.push(match self.auto.len() {
            0 => format!("To try --auto on more than {MOST_RUNS_UNASKED} runs, pass --auto."),
            count => {
                let saved = self.auto.iter().map(|outcome| outcome.saved.0).sum::<f64>() / count as f64;
                let losses =
                    self.auto.iter().filter(|outcome| outcome.lost.is_some_and(|lost| lost.0 > self.tolerance)).count();
                format!(
                    "With no hindsight, --auto saves {} on average, and loses more than {} in {losses} of {}.",
                    text::percent(saved),
                    text::exact(self.tolerance),
                    text::count(count, "run")
                )
            }
        });
        lines
    }

    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Report<'a> {
            tolerance: f64,
            recommended_patience: Option<usize>,
            conclusion: String,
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
            optimum: Option<Point<'a>>,
            auto: Option<&'a Outcome<'a>>,
            #[serde(serialize_with = "every_outcome")]
            outcomes: &'a WhatIf<'a>,
        }
        fn every_outcome<S: Serializer>(whatif: &&WhatIf, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq((1..=whatif.last_patience()).map(|patience| whatif.outcome(patience)))
        }
        let runs =
            self.runs.iter().enumerate().map(|(at, (run @ Contender { watch, verdict, .. }, outcomes))| RunReport {
                auto: self.auto.get(at),
                log: watch.path().to_string_lossy().into_owned(),
                name: verdict.run().name(),
                metric: verdict.metric(),
                mode: verdict.mode(),
                evaluations: verdict.evaluations(),
                cut_short: is_cut_short(run),
                optimum: verdict.optimum(),
                outcomes,
            });
        let report = Report {
            tolerance: self.tolerance,
            recommended_patience: self.recommended(),
            conclusion: self.conclusion(),
            runs: runs.collect(),
        };
        super::json::write_line(out, &report)
    }
}
