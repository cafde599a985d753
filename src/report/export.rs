//! `export`: the cleaned series as CSV with a row for each position, or a sweep with a row for each run.

use std::collections::BTreeSet;
use std::io::{self, Write};

use super::Contender;
use crate::naming::SeriesId;
use crate::store::{Log, Param, Position, Run, Series};
use crate::text;
use crate::verdict::Number;

/// Text that no spreadsheet takes for a formula, whichever separator it splits on.
fn inert(cell: &str) -> String {
    let is_formula = |part: &str| part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
    let cell = text::printable(cell);
    cell.split(';')
        .map(|part| if is_formula(part) { format!("'{part}") } else { part.to_owned() })
        .collect::<Vec<_>>()
        .join(";")
}

fn cells(texts: impl IntoIterator<Item = String>) -> io::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(texts.into_iter().map(|text| inert(&text)))?;
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

/// A row for each run, with all its settings.
pub fn write_runs(out: &mut impl Write, runs: &[Contender]) -> io::Result<()> {
    const HEADER: [&str; 11] =
        ["log", "run", "metric", "mode", "best", "best_epoch", "best_step", "last", "evaluations", "progress", "stop"];
    let names: BTreeSet<_> = runs.iter().flat_map(|run| run.params().iter()).map(|(name, _)| name).collect();
    let mut writer = csv::Writer::from_writer(out);
    let settings = names.iter().map(|name| inert(&format!("params.{name}")));
    writer.write_record(HEADER.map(str::to_owned).into_iter().chain(settings))?;
    for run @ Contender { watch, verdict, .. } in runs {
        let number = |number: Option<Number>| number.map(|number| text::exact(number.0)).unwrap_or_default();
        let (best, reason) = (verdict.best(), watch.standing(Some(verdict)).and_then(|stop| stop.reason()));
        let facts = [
            inert(&watch.name()),
            inert(verdict.run().name().unwrap_or_default()),
            inert(verdict.metric().unwrap_or_default()),
            verdict.mode().map(|mode| mode.name().to_owned()).unwrap_or_default(),
            number(best.map(|best| best.value)),
            number(best.and_then(|best| best.epoch)),
            number(best.and_then(|best| best.step)),
            number(verdict.newest().map(|newest| newest.value)),
            verdict.evaluations().to_string(),
            number(verdict.progress().map(Number)),
            serde_json::to_value(reason)?.as_str().unwrap_or_default().to_owned(),
        ];
        let settings = names.iter().map(|name| match run.params().get(name) {
            Some(Param::Text(text)) => inert(text),
            other => other.map(Param::to_string).unwrap_or_default(),
        });
        writer.write_record(facts.into_iter().chain(settings))?;
    }
    writer.flush()
}

fn push_number(line: &mut Vec<u8>, value: Option<f64>) -> io::Result<()> {
    match value {
        Some(value) if value.is_finite() => serde_json::to_writer(&mut *line, &Number(value))?,
        Some(value) => write!(line, "{value}")?,
        None => {}
    }
    line.push(b',');
    Ok(())
}

pub fn write(out: &mut impl Write, log: &Log) -> io::Result<()> {
    let ids: Vec<_> = log.catalog().ids().collect();
    let has = |column: fn(&Run) -> &crate::store::Column| {
        log.runs().iter().any(|run| column(run).extent(0..run.rows().len()).finite > 0)
    };
    let places = [
        ("epoch", has(|run| run.rows().epochs())),
        ("step", has(|run| run.rows().steps())),
        ("timestamp", has(|run| run.rows().times())),
    ];
    let owners = [log.has_bags().then_some("bag"), log.runs().iter().any(|run| run.is_superseded()).then_some("run")];
    let names = owners.into_iter().flatten().chain(places.iter().filter(|place| place.1).map(|place| place.0));
    out.write_all(&cells(names.chain(ids.iter().map(|&id| log.catalog().name(id))).map(str::to_owned))?)?;
    for (number, run) in log.runs().iter().enumerate() {
        let owner: Vec<_> =
            [owners[0].map(|_| run.name().unwrap_or_default().to_owned()), owners[1].map(|_| (number + 1).to_string())]
                .into_iter()
                .flatten()
                .collect();
        let mut start = Vec::new();
        if !owner.is_empty() {
            start = cells(owner)?;
            start.pop();
            start.push(b',');
        }
        write_run(out, run, &ids, &start, places.map(|place| place.1))?;
    }
    Ok(())
}

/// The next point of a series to be written.
struct Cursor<'a> {
    series: &'a Series,
    point: usize,
    row: usize,
}

fn write_run(out: &mut impl Write, run: &Run, ids: &[SeriesId], start: &[u8], places: [bool; 3]) -> io::Result<()> {
    let mut cursors: Vec<_> =
        ids.iter().map(|&id| run.get(id).map(|series| Cursor { series, point: 0, row: series.row(0) })).collect();
    let mut line = Vec::new();
    // By position where that tells, so that a late row joins the one it belongs with.
    let earlier =
        |a: usize, b: usize| match if a == b { None } else { run.rows().position(a).compare(run.rows().position(b)) } {
            Some(order) if order.is_ne() => {
                if order.is_lt() {
                    a
                } else {
                    b
                }
            }
            _ => a.min(b),
        };
    while let Some(row) = cursors.iter().flatten().map(|cursor| cursor.row).reduce(earlier) {
        let position = run.rows().position(row);
        let is_same_step =
            |other: Position| other.step().is_some() && other.step() == position.step() && other.is_at(position);
        line.clear();
        line.extend_from_slice(start);
        for (value, _) in [run.rows().epochs(), run.rows().steps(), run.rows().times()]
            .map(|column| column.get(row))
            .into_iter()
            .zip(places)
            .filter(|place| place.1)
        {
            push_number(&mut line, Some(value).filter(|value| !value.is_nan()))?;
        }
        for slot in &mut cursors {
            let due = slot.as_mut().filter(|cursor| cursor.row == row || is_same_step(run.rows().position(cursor.row)));
            push_number(&mut line, due.as_ref().map(|cursor| cursor.series.values().get(cursor.point)))?;
            match due {
                Some(cursor) if cursor.point + 1 < cursor.series.len() => {
                    (cursor.point, cursor.row) = (cursor.point + 1, cursor.series.row(cursor.point + 1))
                }
                Some(_) => *slot = None,
                None => {}
            }
        }
        line.pop();
        line.push(b'\n');
        out.write_all(&line)?;
    }
    Ok(())
}
