//! `check --json`.

use std::io::{self, Write};

use serde::Serialize;

use crate::monitor::Watch;
use crate::naming::Mode;
use crate::rule::Rule;
use crate::text;
use crate::verdict::{Number, Point, Stop, Verdict};

#[derive(Serialize)]
struct LogReport<'a> {
    log: String,
    format: Option<&'static str>,
    series: Vec<&'a str>,
    candidates: Vec<Candidate<'a>>,
    #[serde(flatten)]
    latest: Option<RunReport<'a>>,
    runs: Vec<RunReport<'a>>,
    skipped_lines: usize,
    notices: Vec<String>,
}

#[derive(Serialize)]
struct Candidate<'a> {
    name: &'a str,
    mode: Option<Mode>,
}

#[derive(Clone, Serialize)]
struct RunReport<'a> {
    name: Option<&'a str>,
    metric: Option<&'a str>,
    mode: Option<Mode>,
    train_metric: Option<&'a str>,
    tentative: bool,
    rule: &'a Rule,
    evaluations: usize,
    wait: usize,
    patience: usize,
    tripped: bool,
    to_beat: Option<Number>,
    best: Option<Point<'a>>,
    optimum: Option<Point<'a>>,
    stop: Option<Stop<'a>>,
    gap: Option<Number>,
    advice: Vec<String>,
}

impl<'a> RunReport<'a> {
    fn new(verdict: Verdict<'a>, tentative: bool) -> Self {
        let catalog = &verdict.log.catalog;
        Self {
            name: verdict.run.name.as_deref(),
            metric: verdict.metric(),
            mode: verdict.mode.filter(|_| verdict.watched.is_some()),
            train_metric: catalog.choice.train.map(|id| catalog.name(id)),
            tentative,
            rule: verdict.rule,
            evaluations: verdict.evaluations,
            wait: verdict.wait(),
            patience: verdict.patience(),
            tripped: verdict.tripped().is_some(),
            to_beat: verdict.detector.and_then(|detector| detector.to_beat()).map(Number),
            best: verdict.best(),
            optimum: verdict.optimum(),
            stop: verdict.stop(),
            gap: verdict.gap().map(|gap| Number(gap.size)),
            advice: verdict.advice(),
        }
    }
}

pub fn write(out: &mut impl Write, watch: &Watch) -> io::Result<()> {
    let (catalog, tentative) = (&watch.log().catalog, watch.log().doubt().is_some());
    let runs: Vec<_> = watch.verdicts().map(|verdict| RunReport::new(verdict, tentative)).collect();
    let report = LogReport {
        log: watch.feed.place.path.to_string_lossy().into_owned(),
        format: watch.feed.reader.format().map(crate::format::Format::name),
        series: catalog.ids().map(|id| catalog.name(id)).collect(),
        candidates: catalog
            .candidates()
            .into_iter()
            .map(|id| Candidate { name: catalog.name(id), mode: catalog.entry(id).meaning.mode() })
            .collect(),
        latest: runs.last().cloned(),
        runs,
        skipped_lines: watch.feed.reader.unread().skipped,
        notices: watch.notices(),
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
