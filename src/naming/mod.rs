//! What a name says about its field. Only whole words count: never a substring, never the data.

mod bearing;
mod catalog;
mod choice;
mod direction;
mod languages;
mod meaning;
mod secrets;
mod tables;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use bearing::{Bearing, bearing, settings_in};
pub use catalog::{Backing, Catalog, Company, Evidence, SeriesId, Track};
pub use choice::{Basis, Choice, Facts, Overrides, Stated};
pub use direction::Direction;
pub use languages::{chinese_term, in_english};
pub use meaning::Meaning;
pub use secrets::{is_secret_name, is_secret_number, is_secret_text};
pub use tables::{MEANS, NOT_RATES, SUMMARIES, TRIALS};

/// Which way is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Min,
    Max,
}

impl Mode {
    /// The factor that makes lower better.
    pub fn sign(self) -> f64 {
        if self == Self::Min { 1.0 } else { -1.0 }
    }

    pub fn describe(self) -> &'static str {
        if self == Self::Min { "lower is better" } else { "higher is better" }
    }

    pub fn opposite(self) -> Self {
        if self == Self::Min { Self::Max } else { Self::Min }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Min { "min" } else { "max" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl Split {
    pub fn is_held_out(self) -> bool {
        self != Self::Train
    }
}

/// Kinds of metric, from the most to the least fit to be watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Loss,
    Likelihood,
    Perplexity,
    /// A loss with a qualifier, which may be one term of a sum: `box_loss`.
    PartLoss,
    Score,
    Minor,
    Unknown,
}

/// What a field does for its row, where it is more than a measurement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Epoch,
    Step,
    Clock,
    Elapsed,
    /// A clock if it holds a date; otherwise a duration, and so a series.
    MaybeClock,
    Bag,
    RunId,
    Rank,
    Sanity,
    /// Its text may name the row's split, or an event.
    Label,
    /// True on training rows, and false on validation rows.
    IsTraining,
    /// In long form, names the series that `Value` belongs to.
    Name,
    Value,
    Path,
    /// One of the timings in the summary that closes a run.
    Summary,
    /// The last epoch, or step, that is planned.
    TotalEpochs,
    TotalSteps,
    /// How much of the job its progress bar showed as done.
    ShareDone,
    Setting,
}

/// What a field says of its row, beside any role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// What was evaluated, or on what: `dataset`, `task_id`.
    Set,
    /// The part of the training: `phase`, `round`.
    Stage,
}

/// What a trainer announces with an `event` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Start,
    Checkpoint,
    Reset,
    Stopped,
    End,
    Exit,
    /// The row sums up a training that is over.
    Summary,
    /// The row repeats an earlier result.
    Recap,
    /// The row holds settings, or totals, and no measurement.
    Settings,
}

#[derive(Clone, Copy)]
enum Word {
    Split(Split),
    Metric { class: Class, mode: Mode, order: usize },
}

static WORDS: LazyLock<FxHashMap<&str, Word>> = LazyLock::new(|| {
    let splits = entries(tables::SPLITS).map(|(split, word)| (word, Word::Split(split)));
    let metrics = tables::METRICS
        .iter()
        .flat_map(|&(class, mode, list)| list.split(' ').map(move |word| (word, class, mode)))
        .enumerate()
        .map(|(order, (word, class, mode))| (word, Word::Metric { class, mode, order }));
    splits.chain(metrics).collect()
});

static ROLES: LazyLock<FxHashMap<&str, (Role, usize)>> =
    LazyLock::new(|| entries(tables::ROLES).enumerate().map(|(rank, (role, name))| (name, (role, rank))).collect());

fn entries<T: Copy>(table: &'static [(T, &'static str)]) -> impl Iterator<Item = (T, &'static str)> {
    table.iter().flat_map(|&(value, list)| list.split(' ').map(move |word| (value, word)))
}

pub fn is_in(list: &str, word: &str) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|entry| entry.eq_ignore_ascii_case(word.as_bytes()))
}

/// The split that one word names, in any letter case.
pub fn split_word(word: &str) -> Option<Split> {
    match WORDS.get(in_english(word).trim().to_lowercase().as_str()) {
        Some(&Word::Split(split)) => Some(split),
        _ => None,
    }
}

/// The words of a name, in lower case: `ValLoss` is two, `mAP` one, and `acc1` is `acc` and `1`.
pub fn words(name: &str) -> Vec<String> {
    let mut found = Vec::new();
    for token in in_english(name).replace("'s", "").split(|c: char| !c.is_alphanumeric()) {
        push_words(token, &mut found);
        // `cross_entropy` and `log_loss` are one word each.
        if let [.., first, second] = &mut found[..]
            && (first.len() > 1 || second == "index")
            && WORDS.contains_key(format!("{first}{second}").as_str())
            && second.starts_with(char::is_alphabetic)
        {
            first.push_str(second);
            found.pop();
        }
    }
    found
}

/// `lr`, `train/learning_rate`, `lr-Adam`, `lr/pg0` or `x/lr0`.
pub fn is_learning_rate(name: &str) -> bool {
    let words = words(name);
    let is_short = |word: &String| is_in("lr lrs lrate", word.trim_end_matches(|c: char| c.is_ascii_digit()));
    let is_long = |pair: &[String]| is_in("learn learning", &pair[0]) && pair[1] == "rate";
    let is_rate = words.iter().any(is_short) || words.windows(2).any(is_long);
    is_rate
        && !words
            .iter()
            .any(|word| is_in(NOT_RATES, word) || matches!(WORDS.get(word.as_str()), Some(Word::Metric { .. })))
}

fn push_words(token: &str, found: &mut Vec<String>) {
    let lower = token.to_lowercase();
    let letters = lower.trim_end_matches(|c: char| c.is_ascii_digit());
    let hump =
        token.as_bytes().windows(2).position(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    let is_known = |word: &str| WORDS.contains_key(word) || is_in(tables::ACCURACIES, word);
    if is_known(&lower) {
        found.push(lower);
    } else if is_known(letters) {
        found.extend([letters.to_owned(), lower[letters.len()..].to_owned()]);
    } else if let Some(hump) = hump {
        push_words(&token[..=hump], found);
        push_words(&token[hump + 1..], found);
    } else if let Some(at) = [3, 4, 5].into_iter().find(|&at| {
        lower.split_at_checked(at).is_some_and(|(split, rest)| split_word(split).is_some() && is_in("loss acc", rest))
    }) {
        found.extend([lower[..at].to_owned(), lower[at..].to_owned()]);
    } else if let Some((average, score)) = averaged_score(&lower) {
        found.extend([average.to_owned(), score.to_owned()]);
    } else if !lower.is_empty() {
        found.push(lower);
    }
}

/// The two words of `macrof1` or `mf1`.
fn averaged_score(word: &str) -> Option<(&str, &str)> {
    let spelled = tables::AVERAGES.split(' ').find_map(|average| word.strip_prefix(average));
    let initialled = || word.strip_prefix(['m', 'w']).filter(|score| is_in(tables::CLASS_SCORES, score));
    let score = spelled.filter(|score| matches!(WORDS.get(score), Some(Word::Metric { .. }))).or_else(initialled)?;
    Some(word.split_at(word.len() - score.len()))
}

/// A field's role, and its rank among the fields of that role: the lowest wins.
pub fn role(name: &str) -> Option<(Role, usize)> {
    /// Ranks a prefixed name below every bare one.
    const PREFIXED: usize = 1000;
    if name.split('/').rev().skip(1).any(|parent| is_in(tables::SETTINGS, parent)) {
        let total = match name.rsplit('/').next().unwrap_or_default() {
            "epochs" => Some((Role::TotalEpochs, 0)),
            own => ROLES.get(own).copied().filter(|(role, _)| matches!(role, Role::TotalEpochs | Role::TotalSteps)),
        };
        return total.or(Some((Role::Setting, 0)));
    }
    match name {
        // W&B's own counters, which any counter of the trainer's outranks.
        "_step" => return Some((Role::Step, 2 * PREFIXED)),
        "_runtime" => return Some((Role::Elapsed, 2 * PREFIXED)),
        _ => {}
    }
    let words = words(name);
    if let Some(&found) = ROLES.get(words.join("_").as_str()) {
        return Some(found);
    }
    if is_fold(&words) {
        return Some((Role::Bag, PREFIXED));
    }
    // Where a row has both, its fold is the bag.
    if names_trial(&words) {
        return Some((Role::Bag, PREFIXED + 1));
    }
    if secrets::is_credential(&words) {
        return Some((Role::Setting, 0));
    }
    let is_prefix = |word: &&String| split_word(word).is_some() || is_in(tables::CONTAINERS, word);
    let bare = words[words.iter().take_while(is_prefix).count()..].join("_");
    let &(role, rank) = ROLES.get(bare.as_str())?;
    // `eval_steps` and `val_batch` are settings, and `val_time` is a timing.
    let is_counter = bare == "num_updates" || !(bare.ends_with('s') || bare == "batch");
    (matches!(role, Role::Epoch | Role::Step) && is_counter).then_some((role, rank + PREFIXED))
}

/// `fold_num`, `outer_fold` or `cv_split`, but not a count such as `n_folds`.
fn is_fold(words: &[String]) -> bool {
    let rest: Vec<_> = words.iter().map(String::as_str).filter(|word| !is_in(tables::INDEXES, word)).collect();
    match rest[..] {
        ["fold" | "kfold" | "ifold" | "cvfold"] | ["cv" | "kfold", "fold" | "split" | "iter" | "round"] => {
            words[0] != "num"
        }
        ["cv" | "split" | "bag"] => words.len() > 1 && is_in("id idx index no number nr", &words[1]),
        _ => false,
    }
}

/// `trial_number` or `trial_id`, but not a count such as `num_trial`.
pub fn is_trial(name: &str) -> bool {
    names_trial(&words(name))
}

fn names_trial(words: &[String]) -> bool {
    match words {
        [only] => only == "trial",
        [first, last] if first == "trial" => is_in("id idx index num no number nr name", last),
        [first, last] => last == "trial" && is_in("current cur optuna", first),
        _ => false,
    }
}

/// Whether an object of this name holds hyperparameters.
pub fn holds_settings(name: &str) -> bool {
    setting(&format!("{name}/")) == Some("")
}

/// The hyperparameter that a field holds: `optim/lr` in `config/optim/lr`.
pub fn setting(name: &str) -> Option<&str> {
    let (parent, own) = name.split_once('/')?;
    match parent {
        "_wandb" => None,
        _ if is_in(tables::SETTINGS, parent) => Some(own),
        _ if is_in(tables::CONTAINERS, parent) => setting(own),
        _ => None,
    }
}

pub fn mark(name: &str) -> Option<Mark> {
    let words = words(name);
    let mut rest = words.iter().filter(|word| !is_in(tables::INDEXES, word) && !is_in("name eval", word));
    let (Some(word), None) = (rest.next(), rest.next()) else { return None };
    entries(tables::MARKS).find_map(|(mark, known)| (known == word).then_some(mark))
}

pub fn is_position(name: &str) -> bool {
    matches!(role(name), Some((Role::Epoch | Role::Step, _)))
}

pub fn control(event: &str) -> Option<Control> {
    let joined = words(event).join("_");
    entries(tables::CONTROLS).find_map(|(control, name)| (name == joined).then_some(control))
}

/// The split that a file's or folder's name gives its series, if the name says nothing else.
pub fn split_of_file(stem: &str) -> Option<Split> {
    let words = words(stem);
    let is_generic =
        |word: &str| is_in(tables::FILE_WORDS, word) || matches!(WORDS.get(word), Some(Word::Metric { .. }));
    match words.iter().filter(|word| !is_generic(word)).collect::<Vec<_>>()[..] {
        [only] => split_word(only),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_are_told_from_settings_and_timings() {
        for name in
            ["Epoch", "train/global_step", "metadata/epoch_num", "valid_num_updates", "_step", "global_step/max_steps"]
        {
            assert!(is_position(name), "{name}");
        }
        for name in ["epochs", "eval_steps", "max_steps", "time/step", "config/step", "train_loss_step", "val_batch"] {
            assert!(!is_position(name), "{name}");
        }
    }

    #[test]
    fn a_learning_rate_is_told_from_its_schedules_settings() {
        for name in [
            "lr",
            "LR",
            "train/learning_rate",
            "learningRate",
            "lr-Adam",
            "lr/pg0",
            "train_lr",
            "x/lr0",
            "lrs",
            "learn_rate",
        ] {
            assert!(is_learning_rate(name), "{name}");
        }
        for name in ["min_lr", "lr_decay", "lr-SGD-momentum", "lrf", "error_rate", "val_lr_loss"] {
            assert!(!is_learning_rate(name), "{name}");
        }
    }

    #[test]
    fn folds_go_by_many_names() {
        let is_bag = |name| matches!(role(name), Some((Role::Bag, _)));
        for name in
            ["Fold", "kfold", "k_fold", "fold_num", "foldIdx", "outer_fold", "cv_split", "cv_index", "split_idx"]
        {
            assert!(is_bag(name), "{name}");
        }
        for name in ["n_folds", "num_fold", "n_fold", "fold_loss", "cv_score", "cv", "split", "val_split"] {
            assert!(!is_bag(name), "{name}");
        }
    }

    #[test]
    fn a_file_names_a_split_only_when_it_says_nothing_else() {
        assert_eq!(split_of_file("test_error"), Some(Split::Test));
        assert_eq!(split_of_file("Loss_val"), Some(Split::Validation));
        assert_eq!(split_of_file("lr_eval_sweep"), None);
        assert_eq!(split_of_file("train_val_log"), None);
    }
}
