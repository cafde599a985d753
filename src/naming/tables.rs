//! The vocabulary of training logs. Entries are whole words in lower case, separated by spaces.

use super::Class::{self, Likelihood, Loss, Minor, Perplexity, Score};
use super::Mode::{self, Max, Min};
use super::{Control, Mark, Role, Split};

pub const SPLITS: &[(Split, &str)] = &[
    (Split::Train, "train training trn tr learn"),
    (
        Split::Validation,
        "val valid vali validation validate validating vld dev eval evaluation evaluate evaluating holdout heldout oof cv \
        validations crossval devel",
    ),
    (Split::Test, "test testing"),
];

/// Between equal candidates, the word that stands first here is shown.
pub const METRICS: &[(Class, Mode, &str)] = &[
    (Loss, Min, "loss losses"),
    (Likelihood, Min, "nll logloss mlogloss deviance crossentropy xent xentropy ce bce nloglik multiclass"),
    (Likelihood, Max, "loglikelihood"),
    (Perplexity, Min, "ppl perplexity bpb bpc bpd"),
    (
        Score,
        Max,
        "map ap miou meaniou meaniu auc auroc rocauc accuracy accuracies acc accu accy accuarcy accurancy acurracy accracy bacc f1 f1score fb1 exactmatch dice dsc iou ndcg mrr bleu sacrebleu chrf rouge",
    ),
    (
        Score,
        Max,
        "psnr reward return mcc matthews kappa qwk auprc aucpr prauc pck nds pq cider meteor r2 hmean spacyscore \
        cindex concordance",
    ),
    (Score, Min, "rmse mse l2 mae l1 error errors err merror wer cer fid mape smape rmsle msle nrmse mase wape rmspe"),
    (Score, Min, "eer der epe mpjpe crps quantile pinball huber poisson tweedie hinge cost ade fde absrel"),
    (Minor, Max, "ssim precision prec recall sensitivity specificity jaccard fscore fbeta f2 ar hit hits hr"),
    (Minor, Max, "em corr corrcoef pearson pearsonr spearman spearmanr srcc srocc plcc krcc krocc kendall kendalltau"),
    (Minor, Max, "gini success pesq stoi sdr sisdr snr"),
    (Minor, Min, "lpips brier ece nme kid kl kld hausdorff hd95 chamfer"),
];

/// These name an accuracy when they stand alone, and yield to any other word: `top1_error`.
pub const ACCURACIES: &str = "top";
pub const COSTLY_SCORES: &str =
    "miou meaniou meaniu ndcg mrr hr hit hits bleu sacrebleu chrf rouge cider meteor fid kid eer";
/// Ways to average a score over classes, which may be joined to its name: `macrof1`.
pub const AVERAGES: &str = "macro micro weighted";
/// Before these, an initial stands for the average: `mf1`, `wf1`.
pub const CLASS_SCORES: &str = "f1 fscore dice dsc auc auroc precision recall";
/// Error rates of decoded text, which are often given for each language or set: `wer_clean`.
pub const ERROR_RATES: &str = "wer cer per";
/// With no split, these are as likely to be what training minimises, a setting or a status.
pub const DOUBTFUL_SCORES: &str =
    "cost l1 l2 mse huber hinge quantile pinball poisson tweedie kl kld chamfer precision success error errors err snr";
pub const NEGATIONS: &str = "neg negative";
pub const INVERSES: &str = "inv inverse inverted minus complement";
/// Words that turn a metric round, or measure its change.
pub const REVERSALS: &str =
    "explained d2 skill reduction reduced gain decrease increase saving savings drop improvement";
/// Words that name a variant, a part or a unit of a metric, and leave its direction alone.
pub const VARIANTS: &str = "macro micro weighted balanced binary categorical sparse multi multilabel class classes label \
    root squared square absolute abs percentage log logarithmic normalized normalised norm median smoothed ema rate coef \
    coeff coefficient correlation cosine index roc pr curve lsum token tokens word char character words pixel sample \
    per bbox box segm seg mask cls obj coco small medium large simple main lm mlm recon rec reconstruction reg \
    dataloader idx set nats bits byte seconds sec ms mm cm px db ev mev kcal deg pct percent rollout episode ep";
/// Words that do not make a series any less the plain one.
pub const NEUTRAL: &str = "total tot overall all mean avg average epoch metric metrics value score";
pub const RUNNING_BESTS: &str = "best lowest highest minimum maximum prev previous initial baseline final";
/// In the last part of a name, these mark a value for one batch.
pub const PER_BATCH: &str = "step batch iter iteration iterations";
/// Timings, counts and settings, unless the name holds a metric word too: `val_size_loss`.
pub const NOT_MEASURES: &str = "sec secs second seconds s ms elapsed wall speed fps throughput latency wps wpb ups \
    bsz bs examples iters batches epochs episodes bytes size len length frac fraction pct percent split interval \
    freq frequency every period limit lr coef coeff mem memory gb idx index id seed workers delay updates only";
/// Words that make a metric into a fact about it, unless a metric word follows: `val_loss_std`.
pub const DERIVED: &str = "runtime time times duration samples steps tokens count num n weight scale lambda alpha \
    beta std stddev stdv var min max ratio gap diff drop patience delta threshold target improvement improved flag";

/// Objects that hold settings rather than measurements.
pub const SETTINGS: &str =
    "config cfg args hparams hyperparameters hyper_parameters hyperparams params trial_params settings options _wandb";
/// A name that ends in one of these holds a secret, even if it is all digits.
pub const SECRETS: &str = "secret password passwd passphrase pwd credential credentials apikey";
/// Before `key` or `token`, these make it a credential.
pub const KEY_OWNERS: &str = "api access auth secret private session bearer license hf hub wandb";
/// Words that may stand before a field's name without changing its role: `metadata/epoch_num`.
pub const CONTAINERS: &str = "trainer metadata meta metrics progress state current cur extra data record";

/// Words that only say which one of several is meant: `fold_idx`, `current_fold`.
pub const INDEXES: &str = "id idx index num no number nr k i current cur outer inner val valid test";

/// Fields with a role, by their words joined with `_`. Where a row has several, the first here wins.
pub const ROLES: &[(Role, &str)] = &[
    (Role::Epoch, "epoch epoch_num epoch_idx epoch_id epoch_index epoch_no epoch_number num_epoch ep episode"),
    (
        Role::Step,
        "global_step global_step_max_steps step global_steps steps current_steps step_num step_id step_idx \
        iteration iter iter_num global_iter training_iteration num_updates round boosting_round update \
        total_timesteps time_total_timesteps num_timesteps timesteps timestep iters iterations itr it batch batch_idx",
    ),
    (Role::Clock, "timestamp time_stamp ts datetime date_time asctime created created_at unix_time date"),
    (
        Role::Elapsed,
        "elapsed elapsed_time elapsed_s elapsed_sec elapsed_secs elapsed_seconds time_elapsed \
        passed_time time_total_s wall_time walltime wall_time_s wall_time_sec wall_clock",
    ),
    (Role::MaybeClock, "time time_ms t"),
    (Role::Bag, "bag fold"),
    (Role::RunId, "run_id trial_id run_name run"),
    (Role::Rank, "global_rank rank local_rank"),
    (Role::Sanity, "sanity_check sanity_checking sanity is_sanity_check"),
    (
        Role::Label,
        "split subset set partition context_subset loader dataset data phase mode stage prefix type kind event msg message",
    ),
    (Role::IsTraining, "is_train is_training training train"),
    (Role::Name, "name metric metric_name key tag variable"),
    (Role::Value, "value metric_value val score"),
    (Role::Path, "path checkpoint_path"),
    (Role::TotalEpochs, "total_epochs max_epochs max_epoch num_epochs n_epochs num_train_epochs"),
    (Role::TotalSteps, "total_steps max_steps max_iters max_iter total_iters max_train_steps num_boost_round"),
    (Role::ShareDone, "progress_bar_share"),
    (Role::Setting, "heading_split counter_done counter_total"),
    (Role::Summary, "train_runtime train_train_runtime train_samples_per_second train_train_samples_per_second"),
];

pub const MARKS: &[(Mark, &str)] = &[
    (
        Mark::Set,
        "dataset corpus task lang language domain subset split loader dataloader benchmark source client site seed model \
        worker member agent",
    ),
    (Mark::Stage, "phase stage round cycle"),
];

/// Values of an `event` field, by their words joined with `_`.
pub const CONTROLS: &[(Control, &str)] = &[
    (Control::Start, "start run_start train_start training_start fit_start"),
    (Control::Checkpoint, "checkpoint checkpoint_saved save_checkpoint"),
    (Control::Reset, "reset"),
    (Control::Stopped, "stopped"),
    (Control::End, "end run_end fit_end training_complete training_finished"),
    (Control::Exit, "exit"),
    (Control::Recap, "best new_best best_model summary final final_eval early_stop early_stopping resume resumed"),
    (Control::Settings, "config hparams hyperparameters args"),
];

/// In place of a fold or at the start of a row, these mark a row that sums up others.
pub const SUMMARIES: &str = "total totals sum mean avg average std overall";

/// After the values for each class, these name the one for all.
pub const MEANS: &str = "mean avg average";

/// These mark a line or a label as no part of the training: a sanity check, or a search for a learning rate.
pub const TRIALS: &str = "sanity sanity_check lr_find lr_finder lrfind lrfinder find_lr lr_range_test";
/// Beside `lr`, these name one of the schedule's settings or another of the optimiser's, not the rate in use.
pub const NOT_RATES: &str = "min max base init initial start end final peak decay gamma factor momentum warmup \
    patience step steps epochs scale mult ratio drop";
/// What a file's name may hold beside a split word and still name its series: `test_error.tsv`.
pub const FILE_WORDS: &str = "log logs metrics results history error stats scores loss";
