//! Many runs, best first: a table for each metric, and who wins.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::settings::{self, Condition};
use super::{Contender, aligned, summary};
use crate::naming::Mode;
use crate::text;
use crate::verdict::{Point, Verdict};

const MOST_SETTINGS: usize = 12;
const MOST_WINNERS: usize = 5;

/// What a run is judged by. Only runs that share it are ranked together, or drawn on one axis.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Measure<'a> {
    is_missing: bool,
    metric: &'a str,
    is_highest: bool,
}

impl<'a> Measure<'a> {
    pub fn of(verdict: &Verdict<'a>) -> Self {
        let (metric, is_highest) = (verdict.metric(), verdict.mode() == Some(Mode::Max));
        Self { is_missing: metric.is_none(), metric: metric.unwrap_or_default(), is_highest }
    }
}

/// Sorts runs by their best value, not their last.
#[derive(Clone, Copy, PartialEq)]
pub struct Rank<'a>(Measure<'a>, Option<f64>);

impl<'a> Rank<'a> {
    pub fn of(verdict: &Verdict<'a>) -> Self {
        let best = || Some(verdict.series()?.values().get(verdict.detector()?.best? - 1) * verdict.mode()?.sign());
        Self(Measure::of(verdict), best().filter(|best| !best.is_nan()))
    }

    pub fn order(self, other: Self) -> Ordering {
        self.0.cmp(&other.0).then(match (self.1, other.1) {
            (Some(ours), Some(theirs)) => ours.total_cmp(&theirs),
            (ours, theirs) => theirs.is_some().cmp(&ours.is_some()),
        })
    }
}

/// Which runs to list, and by which setting to sort them instead of by their best.
#[derive(Default)]
pub struct Listing {
    pub conditions: Vec<Condition>,
    pub sort: Option<String>,
}

impl Listing {
    pub fn is_plain(&self) -> bool {
        self.conditions.is_empty() && self.sort.is_none()
    }

    /// Fails on a setting that no run has.
    pub fn check(&self, runs: &[Contender]) -> Result<(), String> {
        let is_known = |name: &&str| {
            let in_name = format!("{name}=");
            runs.iter().any(|run| settings::find(run.params(), name).is_some() || run.name().contains(&in_name))
        };
        let mut names = self.conditions.iter().filter_map(Condition::setting).chain(self.sort.as_deref());
        let Some(name) = names.find(|name| !is_known(name)) else { return Ok(()) };
        Err(match settings::differing(runs.iter().map(Contender::params))[..] {
            [] => format!("no run has a setting {name}, and they differ in none"),
            ref others => format!("no run has a setting {name}; they differ in {}", others.join(", ")),
        })
    }

    pub fn apply<'a>(&self, mut runs: Vec<Contender<'a>>) -> Vec<Contender<'a>> {
        runs.retain(|run| self.conditions.iter().all(|condition| condition.admits(run)));
        let setting = |run: &Contender<'a>| settings::find(run.params(), self.sort.as_deref()?);
        let mut keys: Vec<_> =
            runs.iter().enumerate().map(|(at, run)| (Rank::of(&run.verdict), setting(run), at)).collect();
        keys.sort_by(|a, b| a.0.0.cmp(&b.0.0).then(settings::order(a.1, b.1)).then(a.0.order(b.0)));
        keys.into_iter().map(|(.., at)| runs[at].clone()).collect()
    }
}

/// The runs of each measure, in their order. The measure with the most comes first.
pub fn by_measure<'a, Item>(runs: Vec<Item>, verdict: impl Fn(&Item) -> Verdict<'a>) -> Vec<Vec<Item>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    runs.into_iter().for_each(|run| groups.entry(Measure::of(&verdict(&run))).or_default().push(run));
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(measure, runs)| (measure.is_missing, std::cmp::Reverse(runs.len())));
    groups.into_iter().map(|(_, runs)| runs).collect()
}

/// The best of each set of rivals. Folds and seeds have none.
pub fn winners<'a, 'b>(runs: impl IntoIterator<Item = &'b Contender<'a>>) -> Vec<&'b Contender<'a>> {
    let with_kin = |run: &'b Contender<'a>| {
        let kin = run.watch.kin(run.run).ok()?;
        Some((Rank::of(&run.verdict), run, kin)).filter(|(rank, ..)| rank.1.is_some())
    };
    let mut ranked: Vec<_> =
        runs.into_iter().filter(|run| !run.verdict.run().is_superseded()).filter_map(with_kin).collect();
    ranked.sort_by(|a, b| a.0.order(b.0));
    let mut contests = BTreeMap::new();
    for (place, (_, _, kin)) in ranked.iter().enumerate() {
        let (first, has_rival) = contests.entry(kin.measure()).or_insert((place, false));
        *has_rival |= !kin.has_settings_of(&ranked[*first].2);
    }
    let mut places: Vec<_> = contests.into_values().filter(|contest| contest.1).map(|contest| contest.0).collect();
    places.sort_unstable();
    places.into_iter().map(|place| ranked[place].1).collect()
}

/// The first words of its standing: "3rd of 12".
pub fn place(run: &Contender) -> Option<String> {
    let of_ranking = || Some(run.ranking()?.map_or("no rival".to_owned(), |standing| standing.describe()));
    let words = run.pruning().and_then(|stop| stop.among_rivals()).map(str::to_owned).or_else(of_ranking)?;
    words.split(" at ").next().map(str::to_owned)
}

/// Why it was pruned, or how it stands.
pub fn standing(run: &Contender) -> Option<String> {
    let of_ranking = || Some(run.ranking()?.map_or_else(|why| format!("not compared: {why}"), |it| it.describe()));
    run.pruning().and_then(|stop| stop.why()).or_else(of_ranking)
}

/// A table for each measure, in the order given.
pub fn lines(runs: Vec<Contender>, name: impl Fn(&Contender) -> String) -> Vec<String> {
    let tables = by_measure(runs, |run| run.verdict).into_iter().map(|runs| {
        let names = settings::differing(runs.iter().map(Contender::params));
        let (shown, rest) = names.split_at(names.len().min(MOST_SETTINGS));
        let mut notes =
            winners(&runs).into_iter().take(MOST_WINNERS).map(|run| winner(run, name(run), shown)).collect::<Vec<_>>();
        notes.extend(pruned(&runs));
        notes.extend(left_alone(&runs, &name));
        notes.extend(
            (!rest.is_empty())
                .then(|| format!("{} differ; export --runs has all", text::count(rest.len(), "more setting"))),
        );
        let gap = (!notes.is_empty()).then(String::new);
        table(&runs, &name, shown).into_iter().chain(gap).chain(notes).collect::<Vec<_>>()
    });
    tables.collect::<Vec<_>>().join(&String::new())
}

fn winner(run: &Contender, name: String, names: &[&str]) -> String {
    let given =
        names.iter().filter_map(|name| Some(format!("{}={}", settings::title(name, names), run.params().get(name)?)));
    let given = Some(given.collect::<Vec<_>>().join(" ")).filter(|given| !given.is_empty());
    let best = run.verdict.best().map(|best| best.describe()).unwrap_or_default();
    let given = given.map(|given| format!(", with {given}")).unwrap_or_default();
    format!("winner: {name}, {} {best}{given}", run.verdict.metric().unwrap_or_default())
}

/// A saving is claimed only for runs that really left early, and only against plans.
fn pruned(runs: &[Contender]) -> Option<String> {
    let count = runs.iter().filter(|run| run.pruning().is_some() && run.watch.is_cut_short(&run.verdict)).count();
    let used = runs.iter().map(|run| Some(run.verdict.progress()?.min(1.0))).sum::<Option<f64>>();
    let used = used.map(|used| format!("; the sweep has used {} of its plan", text::percent(used / runs.len() as f64)));
    (count > 0).then(|| format!("pruned: {count} of {}{}", runs.len(), used.unwrap_or_default()))
}

fn left_alone(runs: &[Contender], name: impl Fn(&Contender) -> String) -> Vec<String> {
    let mut reasons: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for run in runs {
        run.watch.apart(run.run).into_iter().for_each(|why| reasons.entry(why).or_default().push(run));
    }
    let line = |(why, runs): (_, Vec<&Contender>)| {
        let others = (runs.len() > 1).then(|| format!(" and {}", text::count(runs.len() - 1, "other")));
        format!("not compared: {}{}, as {why}", name(runs[0]), others.unwrap_or_default())
    };
    reasons.into_iter().map(line).collect()
}

fn table(runs: &[Contender], name: impl Fn(&Contender) -> String, names: &[&str]) -> Vec<String> {
    let places: Vec<_> = runs.iter().map(place).collect();
    let place_title = if places.iter().any(Option::is_some) { "standing" } else { "" };
    let header = ["run", "metric", "best", "at", "last", "evaluations", "patience", "stop", place_title];
    let header = header.map(str::to_owned).into_iter().chain(names.iter().map(|name| settings::title(name, names)));
    let dash = || "-".to_owned();
    let rows = runs.iter().zip(places).map(|(run, place)| {
        let verdict = &run.verdict;
        let value = |point: Option<Point>| point.map_or_else(dash, |point| text::significant(point.value.0, 6));
        let pruned = run.pruning().and_then(|stop| verdict.point(stop.asked_at()?));
        let stop = pruned.map(|at| format!("{}, pruned", at.place())).or(verdict.stop().map(|stop| stop.at.place()));
        let cells = [
            name(run),
            verdict.metric().map_or_else(dash, str::to_owned),
            value(verdict.best()),
            verdict.best().map_or_else(dash, |best| best.place()),
            value(verdict.newest()),
            text::position(verdict.evaluations() as f64),
            verdict.detector().map_or_else(dash, |_| summary::counter(verdict)),
            stop.unwrap_or_else(dash),
            place.unwrap_or_default(),
        ];
        let guess = verdict.guess().map(|_| "(metric unsure: pass --metric)".to_owned()).unwrap_or_default();
        cells
            .into_iter()
            .chain(names.iter().map(|name| settings::cell(run.params().get(name))))
            .chain([guess])
            .collect()
    });
    aligned(&[header.chain([String::new()]).collect()].into_iter().chain(rows).collect::<Vec<Vec<_>>>())
}
