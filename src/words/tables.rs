//! The vocabulary of training logs. Entries are whole words in lower case, separated by spaces.

use super::Class::{self, Likelihood, Loss, Minor, Perplexity, Score};
use super::Mode::{self, Max, Min};
use super::{Control, Role, Split};

pub const SPLITS: &[(Split, &str)] = &[
    (Split::Train, "train training trn learn"),
    (
        Split::Validation,
        "val valid validation validate validating vld dev eval evaluation evaluate evaluating holdout heldout",
    ),
    (Split::Test, "test testing"),
];

/// Between equal candidates, the word that stands first here is shown.
pub const METRICS: &[(Class, Mode, &str)] = &[
    (Loss, Min, "loss losses"),
    (Likelihood, Min, "nll logloss mlogloss deviance crossentropy xent xentropy ce bce nloglik multiclass"),
    (Perplexity, Min, "ppl perplexity bpb bpc bpd"),
    (Score, Max, "map ap miou auc auroc rocauc accuracy acc f1 dice dsc iou ndcg mrr bleu sacrebleu chrf rouge"),
    (Score, Max, "psnr reward return mcc matthews kappa qwk auprc aucpr prauc pck nds pq cider meteor r2"),
    (Score, Min, "rmse mse l2 mae l1 error err merror wer cer fid mape smape rmsle msle nrmse mase wape rmspe"),
    (Score, Min, "eer der epe mpjpe crps quantile pinball huber poisson tweedie ade fde absrel"),
    (Minor, Max, "ssim precision prec recall sensitivity specificity jaccard fscore fbeta f2 ar hit hits hr"),
    (Minor, Max, "em pearson pearsonr spearman spearmanr srcc plcc gini success pesq stoi sdr sisdr snr"),
    (Minor, Min, "lpips brier ece nme kid kl kld hausdorff chamfer"),
];

/// These name an accuracy when they stand alone, and yield to any other word: `top1_error`.
pub const ACCURACIES: &str = "top";
pub const NEGATIONS: &str = "neg negative";
/// Words that do not make a series any less the plain one.
pub const NEUTRAL: &str = "total tot overall all mean avg average epoch metric metrics value score";
pub const RUNNING_BESTS: &str = "best lowest highest prev previous";
/// In the last part of a name, these mark a value for one batch.
pub const PER_BATCH: &str = "step batch iter iteration iterations";
/// Timings, counts, settings and spreads, unless a metric word follows: `val_size_loss`.
pub const NOT_MEASURES: &str = "runtime time times sec secs second seconds s ms duration elapsed wall speed fps \
    throughput latency wps wpb ups bsz bs samples examples steps iters batches epochs episodes tokens bytes size \
    len length count num n frac fraction ratio pct percent split interval freq frequency every period limit \
    lr weight scale coef coeff lambda alpha beta std stddev stdv var min max mem memory gb idx index id seed \
    workers patience delta threshold delay updates only improved flag";

/// Objects that hold settings rather than measurements.
pub const SETTINGS: &str = "config cfg args hparams hyperparameters hyperparams params settings options _wandb";
/// Words that may stand before a field's name without changing its role: `metadata/epoch_num`.
pub const CONTAINERS: &str = "trainer metadata meta metrics progress state current cur extra data record";

/// Fields with a role, by their words joined with `_`. Where a row has several, the first here wins.
pub const ROLES: &[(Role, &str)] = &[
    (Role::Epoch, "epoch epoch_num epoch_idx epoch_id epoch_index epoch_no epoch_number num_epoch ep"),
    (
        Role::Step,
        "global_step global_step_max_steps step global_steps steps current_steps step_num step_id step_idx \
        iteration iter iter_num global_iter training_iteration num_updates round boosting_round update \
        total_timesteps timesteps timestep iters iterations itr it batch batch_idx",
    ),
    (Role::Clock, "timestamp time_stamp ts datetime date_time asctime created created_at unix_time date"),
    (
        Role::Elapsed,
        "elapsed elapsed_time elapsed_s elapsed_sec elapsed_secs elapsed_seconds time_elapsed \
        passed_time time_total_s wall_time walltime wall_time_s wall_time_sec wall_clock",
    ),
    (Role::MaybeClock, "time time_ms t"),
    (Role::Bag, "bag fold bag_id fold_id fold_idx cv_fold"),
    (Role::RunId, "run_id trial_id run_name run"),
    (Role::Rank, "global_rank rank local_rank"),
    (Role::Sanity, "sanity_check sanity_checking sanity is_sanity_check"),
    (
        Role::Label,
        "split phase mode stage subset set partition event type kind prefix dataset loader context_subset msg message",
    ),
    (Role::Name, "name metric metric_name key tag variable"),
    (Role::Value, "value metric_value"),
    (Role::Path, "path checkpoint_path"),
    (Role::Summary, "train_runtime train_train_runtime"),
];

/// Values of an `event` field, by their words joined with `_`.
pub const CONTROLS: &[(Control, &str)] = &[
    (Control::Start, "start run_start train_start training_start fit_start"),
    (Control::Checkpoint, "checkpoint checkpoint_saved save_checkpoint"),
    (Control::Reset, "reset"),
    (Control::Stopped, "stopped"),
    (Control::End, "end run_end train_end training_end fit_end training_complete training_finished"),
    (Control::Recap, "best new_best best_model summary final final_eval early_stop early_stopping resume resumed"),
    (Control::Settings, "config hparams hyperparameters args"),
];

/// Console lines that open with one of these repeat an earlier result.
pub const RECAPS: &str = "best final restoring restored loading loaded resuming resumed saving saved stopping previous";
/// Console words that end a name rather than belong to it.
pub const FILLERS: &str = "info debug warning at the of is was with and on in for after to from by a new";
/// What a file's name may hold beside a split word and still name its series: `test_error.tsv`.
pub const FILE_WORDS: &str = "log logs metrics results history error stats scores loss";
