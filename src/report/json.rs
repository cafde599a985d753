//! `check --json`.

use std::io::{self, Write};

use rayon::prelude::*;
use serde::Serialize;

use super::{Contender, all_runs, ranking};
use crate::control::{Decision, JobEnd, Kind};
use crate::monitor::{Guard, Listening, Shape, Status};
use crate::naming::Mode;
use crate::rule::Rule;
use crate::rule::auto::{Forecast, Waiting};
use crate::store::Params;
use crate::text;
use crate::verdict::{Diagnostic, Number, Point, Stop, Verdict};

#[derive(Serialize)]
struct LogReport<'a> {
    log: String,
    /// What a run in a database is called, since its path has only its id.
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    format: Option<&'static str>,
    series: Vec<&'a str>,
    candidates: Vec<Candidate<'a>>,
    #[serde(flatten)]
    latest: Option<RunReport<'a>>,
    runs: Vec<RunReport<'a>>,
    /// The name of the best trial.
    winner: Option<&'a str>,
    guard: Option<GuardReport<'a>>,
    ended: Option<JobEnd>,
    /// Whether the trainer looks for the stop file, if that is known.
    listens: Option<bool>,
    skipped_lines: usize,
    notices: Vec<String>,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Serialize)]
struct GuardReport<'a> {
    alive: bool,
    armed: bool,
    kind: Kind,
    host: &'a str,
    pid: u32,
    rule: &'a Rule,
    /// Only if it was given.
    metric: Option<&'a str>,
    mode: Option<Mode>,
}

impl<'a> GuardReport<'a> {
    fn new(guard: &'a Guard) -> Self {
        let (keeper, policy) = (guard.keeper(), guard.policy());
        Self {
            alive: guard.is_alive(),
            armed: guard.is_armed(),
            kind: keeper.kind,
            host: &keeper.host,
            pid: keeper.pid,
            rule: &policy.rule,
            metric: policy.overrides.metric.as_deref(),
            mode: policy.overrides.mode,
        }
    }
}

pub fn write_guard(out: &mut impl Write, guard: Option<&Guard>) -> io::Result<()> {
    write_line(out, &guard.map(GuardReport::new))
}

#[derive(Serialize)]
struct Candidate<'a> {
    name: &'a str,
    mode: Option<Mode>,
}

#[derive(Clone, Serialize)]
struct RunReport<'a> {
    name: Option<&'a str>,
    id: Option<&'a str>,
    params: &'a Params,
    metric: Option<&'a str>,
    mode: Option<Mode>,
    train_metric: Option<&'a str>,
    tentative: bool,
    rule: &'a Rule,
    evaluations: usize,
    wait: usize,
    patience: usize,
    tripped: bool,
    decision: &'static str,
    held: Option<Diagnostic>,
    to_beat: Option<Number>,
    best: Option<Point<'a>>,
    optimum: Option<Point<'a>>,
    weights: Option<Point<'a>>,
    stop: Option<Stop<'a>>,
    gap: Option<Number>,
    plan: Option<PlanReport>,
    forecast: Option<Forecast>,
    auto: Option<AutoReport>,
    trial: bool,
    standing: Option<StandingReport>,
    advice: Vec<String>,
}

#[derive(Clone, Serialize)]
struct PlanReport {
    epochs: Option<Number>,
    steps: Option<Number>,
    progress: Option<f64>,
}

#[derive(Clone, Serialize)]
struct AutoReport {
    nearness: f64,
    expected_gain: Option<f64>,
    waiting_for: Option<Waiting>,
}

#[derive(Clone, Serialize)]
struct StandingReport {
    place: Option<usize>,
    of: Option<usize>,
    text: String,
}

impl StandingReport {
    fn of(run: &Contender) -> Option<Self> {
        let ranked = run.ranking().and_then(Result::ok);
        Some(Self { place: ranked.map(|it| it.place()), of: ranked.map(|it| it.of()), text: ranking::standing(run)? })
    }
}

impl<'a> RunReport<'a> {
    fn new(run: Contender<'a>, forecast: Option<Forecast>) -> Self {
        let (verdict, params) = (run.verdict, run.params());
        let (decision, held) = match run.watch.decision_if_armed(run.run) {
            Decision::Continue => ("continue", None),
            Decision::Stop(_) => ("stop", None),
            Decision::Held(why) => ("held", Some(why)),
        };
        Self {
            name: verdict.run().name(),
            id: verdict.run().fit().id(),
            params,
            metric: verdict.metric(),
            mode: verdict.mode(),
            train_metric: verdict.choice().train.map(|id| verdict.catalog().name(id)),
            tentative: verdict.guess().is_some(),
            rule: verdict.rule(),
            evaluations: verdict.evaluations(),
            wait: verdict.wait(),
            patience: verdict.patience(),
            tripped: verdict.tripped().is_some(),
            decision,
            held,
            to_beat: verdict.detector().and_then(|detector| detector.to_beat()).map(Number),
            best: verdict.best(),
            optimum: verdict.optimum(),
            weights: verdict.weights(),
            stop: verdict.stop(),
            gap: verdict.gap().map(|gap| Number(gap.size)),
            plan: verdict.plan().map(|plan| PlanReport {
                epochs: plan.epochs.map(Number),
                steps: plan.steps.map(Number),
                progress: plan.progress,
            }),
            forecast,
            auto: verdict.auto().map(|auto| AutoReport {
                nearness: auto.nearness(),
                expected_gain: auto.expected_gain(),
                waiting_for: auto.waiting_for(),
            }),
            trial: run.is_trial(),
            standing: StandingReport::of(&run),
            advice: verdict.advice().iter().map(ToString::to_string).collect(),
        }
    }
}

pub fn write(out: &mut impl Write, watch: Status) -> io::Result<()> {
    let (catalog, notices) = (watch.log().catalog(), watch.notices());
    let forecasts: Vec<_> = match &watch.verdicts().collect::<Vec<_>>()[..] {
        [only] => vec![only.forecast()],
        all => all.par_iter().map(Verdict::forecast).collect(),
    };
    let runs: Vec<_> = all_runs(watch).zip(forecasts).map(|(run, forecast)| RunReport::new(run, forecast)).collect();
    let trials: Vec<_> = all_runs(watch).filter(Contender::is_trial).collect();
    let held = runs.last().and_then(|run| run.held.clone()).filter(|why| !notices.contains(why));
    let advice = watch.latest().into_iter().flat_map(|verdict| verdict.advice());
    let report = LogReport {
        log: watch.path().to_string_lossy().into_owned(),
        label: (watch.shape() == Shape::InDatabase).then(|| watch.name()),
        format: watch.source().format,
        series: catalog.ids().map(|id| catalog.name(id)).collect(),
        candidates: catalog
            .candidates()
            .into_iter()
            .map(|id| Candidate { name: catalog.name(id), mode: catalog.meaning(id).mode() })
            .collect(),
        latest: runs.last().cloned(),
        runs,
        winner: ranking::winners(&trials).first().and_then(|run| run.verdict.run().name()),
        guard: watch.guard().map(GuardReport::new),
        ended: watch.job_end(),
        listens: match watch.listening() {
            Listening::Known => Some(true),
            listening => listening.is_deaf().then_some(false),
        },
        skipped_lines: watch.source().skipped,
        notices: notices.iter().map(ToString::to_string).collect(),
        diagnostics: held.into_iter().chain(notices).chain(advice).collect(),
    };
    write_line(out, &report)
}

/// JSON lets some characters stand raw that a terminal would obey.
struct TerminalSafe;

impl serde_json::ser::Formatter for TerminalSafe {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if fragment.bytes().all(|byte| byte < 0x7f) {
            return out.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|c| {
            if text::is_unsafe(c) { write!(out, "\\u{:04x}", u32::from(c)) } else { write!(out, "{c}") }
        })
    }
}

pub(super) fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, TerminalSafe))?;
    writeln!(out)
}
