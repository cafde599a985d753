//! Pairs each training series with its validation series.

use rustc_hash::FxHashMap;

use crate::naming::SeriesId;
use crate::verdict::Verdict;

/// Series that measure one thing, and so share a chart.
#[derive(Clone, Debug, PartialEq)]
pub struct Panel {
    /// Held-out series come last.
    pub series: Vec<SeriesId>,
}

/// The verdict's own chart: the watched series over its training series, or else the main training one.
pub fn main_panel(verdict: &Verdict) -> Panel {
    let (choice, has_points) = (verdict.choice(), |id: &SeriesId| verdict.get(*id).is_some());
    let pair: Vec<_> = [verdict.train(), verdict.watched()].into_iter().flatten().filter(has_points).collect();
    let fallback = || {
        [choice.train, verdict.catalog().clock()].into_iter().flatten().chain(verdict.catalog().ids()).find(has_points)
    };
    Panel { series: if pair.is_empty() { fallback().into_iter().collect() } else { pair } }
}

/// Most important first. `filter` keeps the panels in which a name holds each of its words.
pub fn panels(verdict: &Verdict, filter: &str) -> Vec<Panel> {
    let (catalog, main) = (verdict.catalog(), main_panel(verdict));
    let mut places: FxHashMap<&str, usize> = FxHashMap::default();
    let mut panels: Vec<Panel> = Vec::new();
    for id in catalog.ids().filter(|id| verdict.get(*id).is_some() && !main.series.contains(id)) {
        let meaning = catalog.meaning(id);
        let partner = places.get(meaning.stem.as_str()).copied();
        match partner.filter(|&at| panels[at].series.iter().all(|&other| catalog.meaning(other).split != meaning.split))
        {
            Some(at) => panels[at].series.push(id),
            None => {
                places.insert(&meaning.stem, panels.len());
                panels.push(Panel { series: vec![id] });
            }
        }
    }
    for panel in &mut panels {
        panel.series.sort_by_key(|&id| catalog.meaning(id).split);
    }
    panels.sort_by_cached_key(|panel| {
        let last = panel.series[panel.series.len() - 1];
        let meaning = catalog.meaning(last);
        let extent = verdict.get(last).map(|series| {
            series.values().extent(series.len().saturating_sub(16)..series.len()).join(series.values().extent(0..1))
        });
        let is_flat = extent.is_some_and(|extent| extent.min == extent.max);
        (
            !meaning.is_metric(),
            is_flat,
            !(meaning.is_held_out() && meaning.is_measure),
            meaning.class,
            meaning.qualifiers,
        )
    });
    panels.insert(0, main);
    let filter = filter.to_lowercase();
    let matches = |id: &SeriesId| filter.split_whitespace().all(|word| catalog.name(*id).to_lowercase().contains(word));
    panels.retain(|panel| panel.series.iter().any(matches));
    panels
}
