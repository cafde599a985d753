//! What a series' name says about it: its split, its kind and its direction.

use super::{Class, Direction, Mode, Split, WORDS, Word, is_in, tables, words};

#[derive(Clone, Debug)]
pub struct Meaning {
    /// The innermost split word.
    pub split: Option<Split>,
    /// The number after the split word, as in `validation_1`.
    pub set: u32,
    pub class: Class,
    pub direction: Direction,
    /// The place of its metric word in the table.
    pub order: usize,
    /// How many words narrow it down: `AP` has none, `AP-small` one.
    pub qualifiers: usize,
    /// The name without its split. Training and validation series with one stem measure one thing.
    pub stem: String,
    /// False for running bests, timings, counts and settings.
    pub is_measure: bool,
    pub is_per_batch: bool,
}

impl Meaning {
    pub fn of(name: &str) -> Self {
        let (parents, leaf) = name.rsplit_once('/').unwrap_or(("", name));
        let mut all = words(parents);
        let leaf_start = all.len();
        all.extend(words(leaf));

        let mut meaning = Self {
            split: None,
            set: 0,
            class: Class::Unknown,
            direction: Direction::of(name),
            order: usize::MAX,
            qualifiers: 0,
            stem: String::new(),
            is_measure: true,
            is_per_batch: false,
        };
        let mut stem = Vec::new();
        let mut last_metric = None;
        let (mut after_split, mut leaf_qualifiers) = (false, 0);
        for (at, word) in all.iter().enumerate() {
            let set = word.parse().ok().filter(|_| after_split);
            after_split = false;
            match (WORDS.get(word.as_str()), set) {
                (Some(&Word::Split(split)), _) => (meaning.split, after_split) = (Some(split), true),
                (_, Some(set)) => meaning.set = set,
                (Some(&Word::Metric { class, order, .. }), _) => {
                    if order < meaning.order || class == Class::Perplexity {
                        (meaning.class, meaning.order) = (class, order);
                    }
                    meaning.is_measure = true;
                    last_metric = Some((at, class));
                    stem.push(word.as_str());
                }
                _ if is_in(tables::NEUTRAL, word) => {}
                _ if is_in(tables::PER_BATCH, word) => meaning.is_per_batch |= at >= leaf_start,
                _ => {
                    let spoils = match last_metric {
                        Some((_, class)) => {
                            is_in(tables::DERIVED, word) || (class == Class::Loss && word.starts_with("coef"))
                        }
                        None => is_in(tables::NOT_MEASURES, word) || is_in(tables::DERIVED, word),
                    };
                    meaning.is_measure &= !spoils;
                    meaning.qualifiers += 1;
                    // A language model's loss is the whole of it.
                    leaf_qualifiers += usize::from(at >= leaf_start && word != "lm");
                    stem.push(word.as_str());
                }
            }
        }
        let has = |list| all.iter().any(|word| is_in(list, word));
        meaning.is_measure &=
            !has(tables::RUNNING_BESTS) && !matches!(all.get(leaf_start).map(String::as_str), Some("min" | "max"));

        if last_metric.is_none() && has(tables::ACCURACIES) {
            meaning.class = Class::Score;
        }
        if meaning.class == Class::Loss
            && (leaf_qualifiers > 0
                || stem.iter().filter(|word| WORDS.contains_key(**word)).any(|word| *word != "loss"))
        {
            meaning.class = Class::PartLoss;
        }
        // Older image classifiers call their accuracy `Prec@1`.
        if stem == ["prec", "1"] {
            (meaning.class, meaning.order) = (Class::Score, 0);
        }
        meaning.stem = stem.join(" ");
        meaning.rank_cutoffs(&stem);
        // Not `per_epoch`, whose second word is no part of the stem.
        if !meaning.is_per_batch && !has(tables::NEUTRAL) {
            meaning.guess_error_rate(&stem);
        }
        meaning
    }

    /// `wer_clean` is most likely an error rate. So are `per` and `per_de`, of phonemes, but not `per_class`.
    fn guess_error_rate(&mut self, stem: &[&str]) {
        let is_rate = match *stem {
            ["per"] => true,
            ["per", language] => language.len() == 2 && !is_in("ep it ms px op", language),
            [rate, set] => {
                is_in(tables::ERROR_RATES, rate)
                    && ![tables::REVERSALS, tables::INVERSES, tables::NEGATIONS].iter().any(|list| is_in(list, set))
                    && !WORDS.contains_key(set)
            }
            _ => false,
        };
        if is_rate && self.is_measure && self.direction == Direction::Unknown {
            (self.class, self.direction) = (self.class.min(Class::Minor), Direction::Guessed(Mode::Min));
        }
    }

    /// By convention, top-1 accuracy and mAP over IoU 50 to 95 are the plain ones.
    fn rank_cutoffs(&mut self, stem: &[&str]) {
        for (cutoff, words) in [
            (&["top", "1"][..], 2),
            (&["acc", "1"], 1),
            (&["prec", "1"], 1),
            (&["50", "95"], 2),
            (&["0", "95"], 4),
            (&["5", "95"], 2),
        ] {
            if stem.windows(2).any(|pair| pair == cutoff) {
                self.qualifiers = self.qualifiers.saturating_sub(words);
                return;
            }
        }
    }

    pub fn mode(&self) -> Option<Mode> {
        self.direction.mode()
    }

    pub fn is_held_out(&self) -> bool {
        self.split.is_some_and(Split::is_held_out)
    }

    /// Whether the name holds a known metric, such as a loss or an accuracy.
    pub fn is_metric(&self) -> bool {
        self.is_measure && self.class != Class::Unknown
    }

    pub fn is_held_out_metric(&self) -> bool {
        self.is_held_out() && self.is_metric()
    }

    /// Rewards are logged apart from losses while training, too.
    pub fn is_reward(&self) -> bool {
        self.stem.split(' ').any(|word| word == "reward" || word == "return")
    }

    /// The score by which its field ranks models, whatever others stand beside it.
    pub fn is_headline(&self) -> bool {
        self.stem == "miou" || self.stem == "map"
    }

    pub fn is_loss(&self) -> bool {
        matches!(self.class, Class::Loss | Class::Likelihood | Class::PartLoss)
    }

    /// Scores that cost too much to be worked out on training batches.
    pub fn is_held_out_by_custom(&self) -> bool {
        self.is_metric() && !self.is_loss() && self.stem.split(' ').any(|word| is_in(tables::COSTLY_SCORES, word))
    }

    /// A score that names no split, and that trainers work out in order to judge a model.
    pub fn is_bare_score(&self) -> bool {
        self.is_measure
            && self.split.is_none()
            && matches!(self.class, Class::Score | Class::Minor)
            && !self.is_reward()
            && !self.stem.split(' ').any(|word| is_in(tables::DOUBTFUL_SCORES, word))
    }

    /// Averages over classes and rates of decoded text are seldom worked out on training batches.
    pub fn is_of_whole_set(&self) -> bool {
        let mut words = self.stem.split(' ');
        self.stem.starts_with("m f")
            || words.any(|word| is_in(tables::AVERAGES, word))
            || self
                .stem
                .split(' ')
                .next()
                .is_some_and(|word| is_in(tables::ERROR_RATES, word) && self.mode() == Some(Mode::Min))
    }

    /// `val` or `Valid`, with no word for what is measured.
    pub fn is_split_alone(&self) -> bool {
        self.split.is_some() && self.stem.is_empty()
    }

    /// Trainers count it on training batches as a matter of course.
    pub fn is_accuracy(&self) -> bool {
        self.stem.split(' ').any(|word| word.starts_with("ac") || is_in("top prec bacc", word))
    }

    /// `va_loss` beside `tr_loss`, or `v_loss` beside `t_loss`. Alone, such letters may mean anything.
    pub fn is_short_for_held_out(&self, training: &Self) -> bool {
        match self.stem.split_once(' ') {
            Some(("v", rest)) if training.stem.strip_prefix("t ") == Some(rest) => true,
            Some(("v" | "va" | "vl" | "te" | "ts" | "tst", rest)) => {
                training.split == Some(Split::Train) && training.stem == rest
            }
            _ => false,
        }
    }

    /// Detection frameworks compute average precision on held-out data only, and do not say so.
    pub fn is_average_precision(&self, name: &str) -> bool {
        // A map of something unknown is a picture: `grad_bias_map`.
        self.stem.split(' ').any(|word| word == "ap" || word == "map")
            && (name.contains("AP") || matches!(self.direction, Direction::Certain(_)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_split_wins() {
        assert_eq!(Meaning::of("training/val_loss").split, Some(Split::Validation));
        assert_eq!(Meaning::of("eval/train_loss").split, Some(Split::Train));
    }

    #[test]
    fn bests_timings_and_settings_are_not_measures() {
        for name in [
            "best_val_loss",
            "eval_runtime",
            "val_frac",
            "min_val_loss",
            "val_acc_drop",
            "val_loss_std",
            "val_loss_weight",
            "eval_steps_per_second",
        ] {
            assert!(!Meaning::of(name).is_measure, "{name}");
        }
        for name in ["val_size_loss", "val_dice_coef", "val_loss/dataloader_idx_0", "val_mae_seconds"] {
            assert!(Meaning::of(name).is_measure, "{name}");
        }
        assert!(Meaning::of("val_loss_step").is_per_batch);
        assert!(!Meaning::of("validation_step/loss").is_per_batch);
    }
}
