//! Verdicts for scripts, pipes and documents.

pub mod export;
pub mod json;
pub mod picture;
pub mod ranking;
pub mod settings;
pub mod summary;
pub mod whatif;

use unicode_width::UnicodeWidthStr;

use crate::control::Standing;
use crate::monitor::Status;
use crate::rule::Reason;
use crate::store::Params;
use crate::sweep::Ranking;
use crate::text;
use crate::verdict::Verdict;

/// One run among several, with what to call it.
#[derive(Clone)]
pub struct Contender<'a> {
    pub watch: Status<'a>,
    pub run: usize,
    pub verdict: Verdict<'a>,
}

impl<'a> Contender<'a> {
    pub fn params(&self) -> &'a Params {
        self.watch.params(self.run)
    }

    pub fn is_trial(&self) -> bool {
        self.verdict.log().is_trial(self.verdict.run())
    }

    /// The stop by which it was pruned.
    pub fn pruning(&self) -> Option<&'a Standing> {
        self.watch.standing(Some(&self.verdict)).filter(|stop| stop.reason() == Some(Reason::Pruned))
    }

    /// Under `--prune`, how it stands among its rivals for as long as it may be pruned.
    pub fn ranking(&self) -> Option<Ranking> {
        let is_going = !(self.verdict.run().is_over() || self.watch.is_over()) && self.pruning().is_none();
        is_going.then(|| self.watch.ranking(self.run))?
    }

    /// What its log's runs are called: "trial", "fold", "bag" or "run".
    pub fn noun(&self) -> &'a str {
        if self.is_trial() { "trial" } else { self.verdict.log().bag_field().unwrap_or("run") }
    }

    /// The bag's name, or the run's number in a log with several. Empty otherwise.
    pub fn run_name(&self) -> String {
        let log = self.verdict.log();
        match self.verdict.run().name() {
            Some(name) => text::printable(&format!("{} {name}", self.noun())).into_owned(),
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
pub fn aligned<Row: AsRef<[String]>>(rows: &[Row]) -> Vec<String> {
    let columns = 0..rows.first().map_or(0, |row| row.as_ref().len());
    let widths: Vec<_> = columns.map(|at| rows.iter().map(|row| row.as_ref()[at].width()).max().unwrap_or(0)).collect();
    let line = |row: &Row| {
        let cells = row.as_ref().iter().zip(widths.iter().copied()).filter(|&(_, width)| width > 0);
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
