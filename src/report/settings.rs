//! Hyperparameters across runs: which differ, and choosing and sorting runs by them.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::str::FromStr;

use super::Contender;
use crate::naming::{Bearing, bearing};
use crate::store::{Param, Params};
use crate::text;

const DIGITS: usize = 3;
const WIDEST: usize = 24;

/// The settings in which runs differ, choices first. Where a run is kept or what it is called is none.
pub fn differing<'a>(runs: impl IntoIterator<Item = &'a Params>) -> Vec<&'a str> {
    let mut runs = runs.into_iter().filter(|params| !params.is_empty());
    let Some(first) = runs.next() else { return Vec::new() };
    let mut names = BTreeSet::new();
    for params in runs.filter(|params| !params.is_copy_of(first)) {
        // Most runs of a sweep have the same names, and so can be walked side by side.
        if params.iter().map(|(name, _)| name).eq(first.iter().map(|(name, _)| name)) {
            names.extend(params.iter().zip(first.iter()).filter(|(a, b)| a.1 != b.1).map(|((name, _), _)| name));
        } else {
            let all = params.iter().chain(first.iter()).map(|(name, _)| name);
            names.extend(all.filter(|name| params.get(name) != first.get(name)));
        }
    }
    let mut names: Vec<_> = names.into_iter().filter(|name| bearing(name) != Bearing::Bookkeeping).collect();
    names.sort_by_key(|name| bearing(name));
    names
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// `lr` for `optim.lr`, unless that could be another of `all`.
pub fn title(name: &str, all: &[&str]) -> String {
    let is_clear = all.iter().filter(|other| last_part(other) == last_part(name)).count() == 1;
    let is_telling = !["name", "type", "size", "value"].contains(&last_part(name));
    text::keep_end(if is_clear && is_telling { last_part(name) } else { name }, WIDEST)
}

pub fn cell(param: Option<&Param>) -> String {
    param.map_or("-".to_owned(), |param| text::keep_end(&format!("{param:.DIGITS$}"), WIDEST))
}

/// By its whole name, or else by the end of it, in any letter case. `lr` is any learning rate.
pub fn find<'a>(params: &'a Params, name: &str) -> Option<&'a Param> {
    let ends_so = |whole: &str| {
        let starts = [0].into_iter().chain(whole.match_indices('.').map(|(at, _)| at + 1));
        starts.into_iter().any(|at| whole[at..].eq_ignore_ascii_case(name))
    };
    let found_by =
        |is_meant: &dyn Fn(&str) -> bool| params.iter().find(|(whole, _)| is_meant(whole)).map(|(_, param)| param);
    let is_also_rate = |whole: &str| bearing(name) == Bearing::Rate && bearing(whole) == Bearing::Rate;
    params.get(name).or_else(|| found_by(&ends_so)).or_else(|| found_by(&is_also_rate))
}

/// Numbers rise, then come words, and last the runs that lack the setting.
pub fn order(ours: Option<&Param>, theirs: Option<&Param>) -> Ordering {
    match (ours, theirs) {
        (Some(Param::Number(ours)), Some(Param::Number(theirs))) => ours.total_cmp(theirs),
        _ => {
            let key = |param: Option<&Param>| {
                (param.is_none(), !matches!(param, Some(Param::Number(_))), param.map(Param::to_string))
            };
            key(ours).cmp(&key(theirs))
        }
    }
}

/// `lr<0.01`, `optimizer=adam`, or a word of the run's name.
#[derive(Clone, Debug)]
pub enum Condition {
    Named(String),
    Setting { name: String, allowed: &'static [Ordering], value: String },
}

impl FromStr for Condition {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        use Ordering::{Equal, Greater, Less};
        const SIGNS: [(&str, &[Ordering]); 7] = [
            ("<=", &[Less, Equal]),
            (">=", &[Greater, Equal]),
            ("!=", &[Less, Greater]),
            ("==", &[Equal]),
            ("<", &[Less]),
            (">", &[Greater]),
            ("=", &[Equal]),
        ];
        let setting = SIGNS.into_iter().find_map(|(sign, allowed)| {
            let (name, value) = text.split_once(sign)?;
            Some(Self::Setting { name: name.trim().to_owned(), allowed, value: value.trim().to_lowercase() })
        });
        Ok(setting.unwrap_or_else(|| Self::Named(text.to_lowercase())))
    }
}

impl Condition {
    pub fn setting(&self) -> Option<&str> {
        if let Self::Setting { name, .. } = self { Some(name) } else { None }
    }

    pub fn admits(&self, run: &Contender) -> bool {
        let is_named = |word: &str| run.name().to_lowercase().contains(word);
        let (name, allowed, value) = match self {
            Self::Named(word) => return is_named(word),
            Self::Setting { name, allowed, value } => (name, *allowed, value),
        };
        match (find(run.params(), name), value.parse::<f64>()) {
            // A folder may be called `lr=0.1`.
            (None, _) => allowed == [Ordering::Equal] && is_named(&format!("{}={value}", name.to_lowercase())),
            // It is still being typed.
            _ if value.is_empty() => true,
            // A table shows 0.00123 for 0.0012345.
            (Some(param), Ok(number)) if cell(Some(param)).parse() == Ok(number) => allowed.contains(&Ordering::Equal),
            (Some(Param::Number(ours)), Ok(number)) => allowed.contains(&ours.total_cmp(&number)),
            (Some(Param::Number(_)), Err(_)) => allowed == [Ordering::Less, Ordering::Greater],
            (Some(param), _) => {
                let plain = |text: &str| text.to_lowercase().replace(' ', "");
                allowed.contains(&plain(&param.to_string()).cmp(&plain(value)))
            }
        }
    }
}
