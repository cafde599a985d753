//! What a hyperparameter's name says of whether two runs that differ in it are rivals.

use std::cell::RefCell;
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::FxHashMap;

use super::{is_in, split_word, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bearing {
    /// The learning rate and the batch size: choices that also set a run's pace.
    Rate,
    Batch,
    /// Any other choice that a sweep is there to make.
    Choice,
    /// It changes what a loss measures, but not a score.
    Objective,
    /// Runs that differ in it are measured on different data.
    Data,
    Seed,
    /// Where a run is kept, and what it is called.
    Bookkeeping,
}

const SEEDS: &str = "seed seeds rng repeat repetition replicate replica rep rs itr ii";
const FOLDS: &str = "fold kfold folds cv holdout";
const DATA: &str = "data dataset datasets datadir dataroot datapath corpus task benchmark env environment game subject \
    lang language domain target split classes labels horizon ds dset subset category scene ticker symbol site partition \
    region city country label csv pred upscale shot shots way ways vocab";
/// With one of [`DATA`] these still name the data: `data_dir`, but not `data_augmentation`.
const WHICH: &str = "name names path dir root folder file files csv url id idx index config cfg type version set \
    num n k size ratio frac fraction source src tgt column col out len length";
const OBJECTIVES: &str = "loss criterion objective smoothing kl focal pos";
const PLACES: &str = "dir directory folder path file filename out output outdir logdir savedir prefix suffix name id \
    uuid hash tag tags note notes comment description project experiment exp group job run trial index idx version outf savename savepath url";
const CIRCUMSTANCES: &str = "time timestamp date created started device devices gpu gpus cuda host hostname port pid rank \
    workers resume slurm wandb mlflow git commit command cmd argv verbose log logging logger save saving print";
/// `model_name` and `optimizer.name` are choices, whatever else they say.
const PARTS: &str = "model arch architecture net network backbone encoder decoder pretrained base optimizer optim opt \
    scheduler sched schedule activation act algo algorithm method policy tokenizer norm aug augmentation lr rate lora";
const DATA_SETS: &str = "mnist fmnist fashionmnist kmnist emnist cifar10 cifar100 svhn imagenet tinyimagenet imagenette \
    coco voc cityscapes ade20k celeba sst2 mrpc cola qnli mnli rte qqp stsb wnli squad imdb agnews wikitext cora citeseer pubmed \
    etth1 etth2 ettm1 ettm2 weather traffic electricity";
const RATES: &str = "lr lr_0 lr0 learning_rate eta base_lr max_lr peak_lr init_lr initial_lr learning_rate_init";
const CHOICES: &str =
    "lr wd bs batch batchsize dropout momentum width depth hidden layers dim epochs warmup alpha beta gamma";

pub fn bearing(name: &str) -> Bearing {
    thread_local! {
        /// A sweep's runs all have the same hundred names.
        static KNOWN: RefCell<FxHashMap<String, Bearing>> = RefCell::default();
    }
    KNOWN.with_borrow_mut(|known| match known.get(name) {
        Some(&bearing) => bearing,
        None => *known.entry(name.to_owned()).or_insert(bearing_of_words(name)),
    })
}

fn bearing_of_words(name: &str) -> Bearing {
    let mut parts = name.rsplit('.').map(words);
    let (mut own, parent) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    // `dataset.name` and `optimizer.name` mean what their parents do.
    if own.iter().all(|word| is_in(WHICH, word) || is_in(PLACES, word)) {
        own.splice(..0, parent);
    }
    let has = |list| own.iter().any(|word| is_in(list, word));
    let is_split = |word: &String| split_word(word).is_some();
    let names_data = (has(DATA) || (own.iter().any(is_split) && has(WHICH)))
        && own.iter().all(|word| is_in(DATA, word) || is_in(WHICH, word) || is_split(word));
    match () {
        () if has(FOLDS) || names_data => Bearing::Data,
        // The seed of a split picks the validation set.
        () if has(SEEDS) && has("split") => Bearing::Data,
        () if has(SEEDS) || own.ends_with(&["random".to_owned(), "state".to_owned()]) => Bearing::Seed,
        () if has(OBJECTIVES) && (!has("pos") || has("weight")) => Bearing::Objective,
        () if is_in(RATES, &own.join("_")) => Bearing::Rate,
        () if has("batch batchsize bs accumulation accum") && !has("norm eval val test") => Bearing::Batch,
        () if has(PARTS) && !has("dir folder output save") => Bearing::Choice,
        () if own.last().is_some_and(|word| is_in("size steps", word)) => Bearing::Choice,
        () if has(CIRCUMSTANCES) || own.last().is_some_and(|word| is_in(PLACES, word)) => Bearing::Bookkeeping,
        () => Bearing::Choice,
    }
}

/// The parts of a run's path that read as settings: `cifar10/lr0.1_seed-3` has one each of data, choice and seed.
pub fn settings_in(path: &str) -> impl Iterator<Item = (Bearing, &str)> {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([A-Za-z]+)(?:(=[^/,_ ]+)|[-_ ]?[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?)?")
            .expect("the pattern is valid")
    });
    PART.captures_iter(path).filter_map(|part| {
        let (whole, name) = (part.get(0)?.as_str(), part.get(1)?.as_str());
        // `f3` is a fold, but not within a random name such as `32f64a5f` or `f6400913`.
        let span = part.get(0)?.range();
        let is_apart = !path[..span.start].ends_with(char::is_alphanumeric)
            && !path[span.end..].starts_with(char::is_alphanumeric);
        let is_word = name.len() > 3 || (is_apart && whole.len() <= name.len() + 3);
        let bearing = match () {
            () if is_word && is_in(DATA_SETS, name) => Bearing::Data,
            () if is_apart && is_in(DATA_SETS, &whole.replace(['-', '_'], "")) => Bearing::Data,
            () if whole == name => return None,
            () if part.get(2).is_some() || is_in(CHOICES, name) => bearing(name),
            () if !is_word => return None,
            () if is_in(SEEDS, name) || name == "s" => Bearing::Seed,
            () if is_in(FOLDS, name) || is_in("split subject f", name) => Bearing::Data,
            () => return None,
        };
        Some((bearing, whole))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_say_what_a_setting_bears_on() {
        for (expected, names) in [
            (Bearing::Rate, "lr learning_rate optim.lr eta lr0"),
            (Bearing::Batch, "batch_size data.batch_size per_device_train_batch_size gradient_accumulation_steps"),
            (
                Bearing::Choice,
                "batch_norm pos_embedding seq_len model \
                model_name_or_path optimizer.name data_augmentation hidden_size lora_rank target_modules max_depth \
                out_channels time_steps log_lr model.name warmup_ratio",
            ),
            (Bearing::Objective, "loss loss_fn criterion label_smoothing kl_weight pos_weight"),
            (
                Bearing::Data,
                "dataset dataset_name data data_dir data.root dataset.name train_file validation_file task_name fold \
                cv.fold_index num_classes val_split split_seed env_id test_size ds src_lang label_col pred_len k_shot",
            ),
            (Bearing::Seed, "seed random_seed data_seed trainer.manual_seed random_state"),
            (
                Bearing::Bookkeeping,
                "output_dir run_name name logging_dir save_dir model_dir project num_workers device local_rank job_id \
                timestamp wandb.group exp_name master_port dist_url version",
            ),
        ] {
            for name in names.split_whitespace() {
                assert_eq!(bearing(name), expected, "{name}");
            }
        }
    }

    #[test]
    fn a_path_may_hold_settings() {
        let found: Vec<_> = settings_in("runs/CIFAR-10/run7/lr1e-3_seed_3,opt=sgd/fold2.jsonl").collect();
        let expected = [
            (Bearing::Data, "CIFAR-10"),
            (Bearing::Rate, "lr1e-3"),
            (Bearing::Seed, "seed_3"),
            (Bearing::Choice, "opt=sgd"),
            (Bearing::Data, "fold2"),
        ];
        assert_eq!(found, expected);
        assert_eq!(settings_in("f3/s42").map(|part| part.0).collect::<Vec<_>>(), [Bearing::Data, Bearing::Seed]);
        assert_eq!(settings_in("train-32f64a5f/f6400913/f12ab/x7cv2").count(), 0);
    }
}
