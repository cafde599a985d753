//! Verdicts for scripts, pipes and documents.

pub mod export;
pub mod json;
pub mod picture;
pub mod summary;
pub mod whatif;

use std::cmp::Ordering;

use unicode_width::UnicodeWidthStr;

use crate::monitor::Status;
use crate::text;
use crate::verdict::Verdict;

/// One run among several, with what to call it.
#[derive(Clone)]
pub struct Contender<'a> {
    pub watch: Status<'a>,
    pub run: usize,
    pub verdict: Verdict<'a>,
}

impl Contender<'_> {
    /// The bag's name, or the run's number in a log with several. Empty otherwise.
    pub fn run_name(&self) -> String {
        let log = self.verdict.log();
        match self.verdict.run().name() {
            Some(name) => text::printable(&format!("{} {name}", log.bag_field().unwrap_or("run"))).into_owned(),
            None if log.runs().len() > 1 => format!("run {}", self.run + 1),
            None => String::new(),
        }
    }

    pub fn name(&self) -> String {
        format!("{} {}", self.watch.name(), self.run_name()).trim_end().to_owned()
    }
}

/// The runs of a log that stand now: its bags, or else the one that began last.
pub fn contenders(watch: Status<'_>) -> impl Iterator<Item = Contender<'_>> {
    all_runs(watch).filter(|contender| !contender.verdict.run().is_superseded())
}

pub fn all_runs(watch: Status<'_>) -> impl Iterator<Item = Contender<'_>> {
    watch.verdicts().enumerate().map(move |(run, verdict)| Contender { watch, run, verdict })
}

/// Sorts runs by their best value, not their last. Runs judged on different metrics are not mixed.
#[derive(Clone, Copy, PartialEq)]
pub struct Rank<'a>(Option<(&'a str, f64)>);

impl<'a> Rank<'a> {
    pub fn of(verdict: Option<&Verdict<'a>>) -> Self {
        let rank = |verdict: &Verdict<'a>| {
            Some((
                verdict.metric()?,
                verdict.series()?.values().get(verdict.detector()?.best? - 1) * verdict.mode()?.sign(),
            ))
        };
        Self(verdict.and_then(rank).filter(|(_, value)| !value.is_nan()))
    }

    pub fn order(self, other: Self) -> Ordering {
        match (self.0, other.0) {
            (Some(ours), Some(theirs)) => ours.0.cmp(theirs.0).then(ours.1.total_cmp(&theirs.1)),
            (ours, theirs) => theirs.is_some().cmp(&ours.is_some()),
        }
    }
}

/// Names without the folders and the file name that they all share.
pub fn distinctive(names: &[String]) -> Vec<String> {
    let [first, _, ..] = names else { return names.to_vec() };
    let shared =
        |part: &str, has: fn(&str, &str) -> bool| names.iter().all(|name| name.len() > part.len() && has(name, part));
    let mut cuts = first.match_indices(['/', ' ']).map(|(at, _)| at);
    let start = cuts.clone().rfind(|&at| {
        shared(&first[..=at], |name, part| name.starts_with(part))
            && !first[at + 1..].starts_with(|c: char| c.is_ascii_digit() && first[at..].starts_with(' '))
    });
    let start = start.map_or(0, |at| at + 1);
    let end = cuts
        .find(|&at| at > start && shared(&first[at..], |name, part| name.ends_with(part)))
        .map_or(0, |at| first.len() - at);
    names
        .iter()
        .map(|name| name.get(start..name.len() - end).filter(|part| !part.is_empty()).unwrap_or(name).to_owned())
        .collect()
}

/// Rows of cells as lines with aligned columns.
pub fn aligned<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> Vec<String> {
    let widths: [usize; COLUMNS] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |row: &[String; COLUMNS]| {
        let cells = row.iter().zip(widths).filter(|&(_, width)| width > 0);
        cells
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_keep_what_tells_them_apart() {
        let short = |names: [&str; 2]| super::distinctive(&names.map(str::to_owned));
        assert_eq!(short(["runs/lr-1/log.jsonl", "runs/lr-20/log.jsonl"]), ["lr-1", "lr-20"]);
        assert_eq!(short(["a.jsonl bag 0", "a.jsonl bag 1"]), ["bag 0", "bag 1"]);
    }
}
