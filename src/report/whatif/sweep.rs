//! What each rule would have done to all the runs of one metric.

use serde::Serialize;

use super::{Case, Study, is_cut_short};
use crate::naming::Mode;
use crate::report::ranking::{self, Rank};
use crate::report::{aligned, distinctive};
use crate::sweep::{self, Replayed};
use crate::text;
use crate::verdict::{Number, Verdict};

const PATIENCES: [usize; 9] = [1, 2, 3, 5, 10, 20, 50, 100, 200];

#[derive(Serialize)]
pub struct Comparison<'a> {
    metric: Option<&'a str>,
    mode: Option<Mode>,
    /// The run with the best value.
    winner: String,
    best: Option<Number>,
    /// On how many pruning was tried, if it was.
    workers: Option<usize>,
    rules: Vec<Row>,
    /// Places among the study's cases.
    #[serde(skip)]
    members: Vec<usize>,
    /// Where each is pruned, beside the rule that was given.
    #[serde(skip)]
    stops: Vec<Option<usize>>,
}

#[derive(Serialize)]
struct Row {
    rule: String,
    /// A share of all the evaluations.
    saved: f64,
    /// The most that one run gives up. Under pruning, a loser gives up nothing that counts.
    worst_loss: Option<Number>,
    /// The best value that is kept.
    best: Option<Number>,
    /// The winner still has that value.
    winner_survives: bool,
    within_tolerance: bool,
}

/// What a run keeps if it ends after so many evaluations, signed so that lower is better.
fn kept(verdict: &Verdict, end: usize) -> Option<f64> {
    let best = verdict.after(end).detector()?.best?;
    Some(verdict.series()?.values().get(best - 1) * verdict.mode()?.sign()).filter(|value| value.is_finite())
}

/// The runs of one metric.
struct Field<'a, 'b> {
    cases: Vec<&'b Case<'a>>,
    winner: usize,
    study: &'b Study<'a>,
}

impl Field<'_, '_> {
    /// The evaluation after which each run ends, if `stop` is the only criterion.
    fn ends(&self, stop: impl Fn(&Case) -> Option<usize>) -> Vec<usize> {
        self.cases.iter().map(|case| stop(case).unwrap_or(case.run.verdict.evaluations())).collect()
    }

    fn prune(&self, ends: &[usize], workers: usize) -> Vec<Option<usize>> {
        let runs = self.cases.iter().zip(ends).map(|(Case { run, .. }, &end)| Replayed {
            verdict: run.verdict,
            params: run.params(),
            kin: run.watch.kin(run.run),
            end,
        });
        sweep::replay(&runs.collect::<Vec<_>>(), workers)
    }

    fn row(&self, rule: String, ends: &[usize], stops: &[Option<usize>]) -> Row {
        let verdicts = || self.cases.iter().map(|case| &case.run.verdict);
        let sign = self.cases[0].run.verdict.mode().map_or(1.0, Mode::sign);
        let stop = |at: usize| stops.get(at).copied().flatten();
        let ends: Vec<_> = ends.iter().enumerate().map(|(at, &end)| stop(at).unwrap_or(end)).collect();
        let values: Vec<_> = verdicts().zip(&ends).map(|(verdict, &end)| kept(verdict, end)).collect();
        let optima: Vec<_> = verdicts().map(|verdict| verdict.optimum().map(|best| best.value.0 * sign)).collect();
        let counted = (0..values.len()).filter(|&at| stop(at).is_none() || at == self.winner);
        let best = values.iter().flatten().copied().reduce(f64::min);
        let all: usize = verdicts().map(Verdict::evaluations).sum();
        Row {
            rule,
            saved: 1.0 - ends.iter().sum::<usize>() as f64 / all.max(1) as f64,
            worst_loss: counted.filter_map(|at| Some(values[at]? - optima[at]?)).reduce(f64::max).map(Number),
            best: best.map(|best| Number(best * sign)),
            winner_survives: best.is_some() && values[self.winner] == best,
            within_tolerance: (best.zip(optima[self.winner]))
                .is_some_and(|(best, optimum)| best - optimum <= self.study.tolerance.beside(optimum)),
        }
    }

    /// Round ones for as long as they stop anything, the one that was given, and the one that is enough.
    fn patiences(&self) -> Vec<usize> {
        let last = self.cases.iter().map(|case| case.whatif.last_patience()).max().unwrap_or(0);
        let rule = self.cases[0].run.verdict.rule();
        let others = [(!rule.preview).then_some(rule.patience.max(1)), self.study.recommended()].into_iter().flatten();
        let mut patiences: Vec<_> = PATIENCES.into_iter().filter(|&patience| patience < last).chain(others).collect();
        patiences.sort_unstable();
        patiences.dedup();
        patiences
    }
}

impl<'a> Comparison<'a> {
    pub(super) fn new(study: &Study<'a>, members: Vec<usize>, workers: Option<usize>) -> Self {
        let cases: Vec<_> = members.iter().map(|&at| &study.cases[at]).collect();
        let rank = |at: &usize| Rank::of(&cases[*at].run.verdict);
        let winner = (0..cases.len()).min_by(|a, b| rank(a).order(rank(b))).unwrap_or(0);
        let names = distinctive(&cases.iter().map(|case| case.run.name()).collect::<Vec<_>>());
        let workers = workers.filter(|_| !ranking::winners(cases.iter().map(|case| &case.run)).is_empty());
        let (verdict, has_auto) = (cases[winner].run.verdict, cases[0].auto.is_some());
        let field = Field { cases, winner, study };

        let (rule, by_auto) = (verdict.rule(), field.ends(|case| Some(case.auto?.stop?.evaluation)));
        let mut besides = vec![("prune".to_owned(), field.ends(|_| None))];
        besides.extend(has_auto.then(|| ("prune and auto".to_owned(), by_auto.clone())));
        // The flags may add a patience or a threshold.
        let has_more = rule.prune && (!rule.preview || rule.target.or(rule.diverge).is_some());
        let by_flags = || field.ends(|case| Some(case.run.verdict.detector()?.first_trip?.evaluation));
        besides.extend(has_more.then(|| ("as given".to_owned(), by_flags())));
        let given = if has_more { besides.len() - 1 } else { usize::from(rule.auto) };

        let (mut rules, mut stops) = (Vec::new(), Vec::new());
        for (at, ((name, ends), workers)) in besides.into_iter().zip(workers.into_iter().cycle()).enumerate() {
            let pruned = field.prune(&ends, workers);
            rules.push(field.row(name, &ends, &pruned));
            if at == given {
                stops = pruned;
            }
        }
        rules.extend(has_auto.then(|| field.row("auto".to_owned(), &by_auto, &[])));
        rules.extend(field.patiences().into_iter().map(|patience| {
            let ends = field.ends(|case| Some(case.whatif.patiences.trip(patience)?.evaluation));
            field.row(format!("patience {}", text::position(patience as f64)), &ends, &[])
        }));
        let (metric, mode, best) = (verdict.metric(), verdict.mode(), verdict.optimum().map(|best| best.value));
        Self { metric, mode, winner: names[winner].clone(), best, workers, rules, members, stops }
    }

    pub(super) fn stops(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        self.members.iter().copied().zip(self.stops.iter().copied())
    }

    pub(super) fn lines(&self, study: &Study) -> Vec<String> {
        let runs = || self.members.iter().map(|&at| &study.cases[at].run);
        let value = |value: Option<Number>| value.map_or("-".to_owned(), |value| text::value(value.0));
        let title = format!(
            "{} by {}, {}; the best is {}, with {}",
            text::count(self.members.len(), runs().next().map_or("run", |run| run.noun())),
            self.metric.unwrap_or_default(),
            text::count(runs().map(|run| run.verdict.evaluations()).sum(), "evaluation"),
            self.winner,
            value(self.best)
        );
        let header = ["rule", "saves", "worst loss", "finds", "winner"].map(str::to_owned);
        let rows = self.rules.iter().map(|row| {
            let fate = match (row.winner_survives, row.within_tolerance) {
                (true, true) => "survives",
                (true, false) => "survives, short of its best",
                (false, true) => "lost, within the tolerance",
                (false, false) => "lost",
            };
            [row.rule.clone(), text::percent(row.saved), value(row.worst_loss), value(row.best), fate.to_owned()]
        });
        let pruning = self.workers.map(|workers| {
            format!(
                "pruning takes the runs in the order of their names, on {} (--workers)",
                text::count(workers, "worker")
            )
        });
        let cut_short = Some(runs().filter(|run| is_cut_short(run)).count()).filter(|&count| count > 0);
        let cut_short = cut_short
            .map(|count| format!("{} ended early, so what was lost there is unknown", text::count(count, "run")));
        let notes = [pruning, cut_short].into_iter().flatten().map(|note| format!("note: {note}"));
        let table = aligned(&[header].into_iter().chain(rows).collect::<Vec<_>>());
        [title].into_iter().chain(table.into_iter().chain(notes).map(|line| format!("  {line}"))).collect()
    }
}
