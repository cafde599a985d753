//! Which way is better, where a name can be understood well enough to say.
//!
//! One known word is not enough: `explained_deviance` and `error_reduction` rise as a model improves.

use super::{Class, Mode, WORDS, Word, is_in, tables, words};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    #[default]
    Unknown,
    /// The name is a known metric of something unknown: `val_wiki_ppl`, or a loss is below zero. A stop needs the
    /// curve to agree.
    Likely(Mode),
    Certain(Mode),
    /// The name holds no metric, and only the rest of its line suggests one: `Loss: 0.4, Valid: 71.2`.
    Guessed(Mode),
}

impl Direction {
    pub fn mode(self) -> Option<Mode> {
        match self {
            Self::Unknown => None,
            Self::Likely(mode) | Self::Certain(mode) | Self::Guessed(mode) => Some(mode),
        }
    }

    /// A guess from the first and the newest value of a training series, if it has moved.
    pub fn of_training((first, newest): (f64, f64)) -> Option<Self> {
        let order = newest.partial_cmp(&first).filter(|order| order.is_ne())?;
        Some(Self::Guessed(if order.is_gt() { Mode::Max } else { Mode::Min }))
    }

    pub(super) fn of(name: &str) -> Self {
        // `mAP (11 points)` is most likely a mean average precision.
        match (Self::of_words(name), name.split_once(" (")) {
            (Self::Unknown, Some((head, _))) => Self::of_words(head).mode().map_or(Self::Unknown, Self::Likely),
            (direction, _) => direction,
        }
    }

    fn of_words(name: &str) -> Self {
        let name = without_conditions(name);
        let parts: Vec<_> = name.split('/').map(words).collect();
        let all: Vec<_> = parts.iter().flatten().map(String::as_str).take_while(|word| *word != "at").collect();
        let has = |list| all.iter().any(|word| is_in(list, word));
        // The last metric word is the head of the name. `top1` is one only where there is no other.
        let top = || all.iter().rposition(|word| is_in(tables::ACCURACIES, word));
        let Some(head) = all.iter().rposition(|word| metric(word).is_some()).or_else(top) else { return Self::Unknown };
        let (class, mode) = metric(all[head]).unwrap_or((Class::Score, Mode::Max));
        let end_of_part = parts.iter().scan(0, |end, part| Some(*end + part.len()).inspect(|next| *end = *next));
        let end = end_of_part.filter(|&end| end > head).min().unwrap_or(0).min(all.len());
        let after = &all[head + 1..end];

        if is_complement(name) || after.iter().any(|word| changes_meaning(word)) {
            return Self::Unknown;
        }
        // Whatever a loss is a loss of, less is better: `dice_loss`, `distance_loss`, `loss_wiki`.
        if class == Class::Loss {
            let is_plain =
                all[head + 1..].iter().all(|word| is_known(word)) && !has(tables::NEGATIONS) && !has(tables::INVERSES);
            return if is_plain { Self::Certain(mode) } else { Self::Likely(mode) };
        }
        let conflicts = all.iter().filter_map(|word| metric(word)).any(|(_, other)| other != mode);
        if conflicts || has(tables::REVERSALS) || has(tables::INVERSES) || !after.iter().all(|word| is_known(word)) {
            return Self::Unknown;
        }
        // Only these are negated by custom. Elsewhere the word may name a class, or negative samples.
        let mode = match (has(tables::NEGATIONS), has("error logloss loglikelihood")) {
            (false, _) => mode,
            (true, true) => mode.opposite(),
            (true, false) => return Self::Unknown,
        };
        if all.iter().all(|word| is_known(word)) { Self::Certain(mode) } else { Self::Likely(mode) }
    }
}

fn metric(word: &str) -> Option<(Class, Mode)> {
    match WORDS.get(word) {
        Some(&Word::Metric { class, mode, .. }) => Some((class, mode)),
        _ => None,
    }
}

/// `ndcg@10` and `Quantile:alpha=0.5` are an NDCG and a quantile loss.
fn without_conditions(name: &str) -> &str {
    let settings = name.find(':').filter(|&at| name[at..].contains('='));
    &name[..name.find('@').or(settings).unwrap_or(name.len())]
}

/// `1-acc`, but neither `top1-acc` nor XGBoost's `validation_1-auc`.
fn is_complement(name: &str) -> bool {
    let name = name.to_lowercase().replace(' ', "");
    name.match_indices('-').any(|(at, _)| {
        let before = name[..at].trim_end_matches(|c: char| c.is_ascii_digit());
        let label = before.trim_end_matches(['_', '-']);
        matches!(&name[before.len()..at], "1" | "100")
            && name[at + 1..].starts_with(char::is_alphabetic)
            && !["top", "validation", "f", "r", "l", "acc", "rouge"]
                .iter()
                .any(|word| label.strip_suffix(word).is_some_and(|rest| !rest.ends_with(char::is_alphabetic)))
    })
}

/// After the metric's word, these make the series a fact about that metric: `loss_ratio`, `error_reduction`.
fn changes_meaning(word: &str) -> bool {
    !is_in(tables::VARIANTS, word)
        && (is_in(tables::DERIVED, word) || is_in(tables::REVERSALS, word) || is_in(tables::INVERSES, word))
}

/// Whether a word is known to leave the direction as it is. Letters and numbers tell variants apart: `mAP50-95(B)`.
fn is_known(word: &str) -> bool {
    word.len() == 1
        || word.bytes().all(|byte| byte.is_ascii_digit())
        || WORDS.contains_key(word)
        || [tables::NEUTRAL, tables::PER_BATCH, tables::ACCURACIES, tables::NEGATIONS, tables::VARIANTS]
            .iter()
            .any(|list| is_in(list, word))
}

#[cfg(test)]
mod tests {
    use super::Direction::{self, Certain, Likely, Unknown};
    use super::Mode::{Max, Min};

    #[test]
    fn a_direction_needs_the_whole_name() {
        let table: [(Direction, &[&str]); 5] = [
            (
                Certain(Max),
                &[
                    "val_auc",
                    "valid_ndcg@10",
                    "metrics/mAP50-95(B)",
                    "metrics/mAP_0.5:0.95",
                    "eval_top1",
                    "ValAcc",
                    "eval_rougeL",
                    "val_mean_io_u",
                    "eval_exact_match",
                    "valacc",
                    "neg_mean_squared_error",
                    "val_sparse_categorical_accuracy",
                    "val_f1_macro",
                    "val_dice_coef",
                    "validation_1-auc",
                    "val_top1-acc",
                    "val_f1-score",
                    "eval_matthews_correlation",
                    "val_precision_at_k",
                ],
            ),
            (
                Certain(Min),
                &[
                    "val_mape",
                    "valid_1's l2",
                    "val_acceleration_loss",
                    "val_dice_loss",
                    "val_distance_loss",
                    "top1_error",
                    "eval_wer",
                    "val_cross_entropy",
                    "neg_log_likelihood",
                    "test/RMSE",
                    "Loss/val",
                    "val_root_mean_squared_error",
                    "test/Quantile:alpha=0.5",
                    "val_loss/dataloader_idx_0",
                    "validation_loss_nats_per_byte",
                    "val_word_error_rate",
                ],
            ),
            (Likely(Max), &["eval_mnli_accuracy", "val/acc/cifar"]),
            (Likely(Min), &["val_wiki_ppl", "val_loss_wiki", "val_neg_loss", "val_inverse_loss"]),
            (
                Unknown,
                &[
                    "val_glossiness",
                    "val_f1_error",
                    "val_score",
                    "val_loss_acc",
                    "val_mapping",
                    "val_1-acc",
                    "val 100 - accuracy",
                    "val_one_minus_auc",
                    "val_fpr_at_95_recall",
                    "val_fpr@recall95",
                    "val_top1_misclass",
                    "val_jaccard_distance",
                    "val_explained_deviance",
                    "val_d2_pinball_score",
                    "val_brier_skill_score",
                    "val_poisson_loglik",
                    "val_error_reduction",
                    "val_loss_improvement",
                    "val_inv_perplexity",
                    "val_accuracy_drop",
                ],
            ),
        ];
        for (direction, names) in table {
            names.iter().for_each(|name| assert_eq!(Direction::of(name), direction, "{name}"));
        }
    }
}
