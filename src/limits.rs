//! Bounds on input, set well above real use. `docs/limits.md` says what happens past each.

const MIB: usize = 1 << 20;

/// One line of text, or one binary record.
pub const RECORD_BYTES: usize = 16 * MIB;
/// A file that can only be read whole: a JSON document, or UTF-16 text.
pub const DOCUMENT_BYTES: usize = 256 * MIB;
/// Objects inside objects.
pub const NESTING: usize = 32;
/// A series name, or a text value.
pub const NAME_BYTES: usize = 1024;
/// Distinct field names in one log, and so its series.
pub const SERIES: usize = 50_000;
/// Runs, bags and folds in one log.
pub const RUNS: usize = 10_000;
/// Series summed over the runs of one log.
pub const SERIES_IN_ALL_RUNS: usize = 1_000_000;
/// Hyperparameters of one run, and members of one object or list among them.
pub const PARAMS: usize = 2000;
pub const PARAMS_IN_OBJECT: usize = 256;
/// A hyperparameter's name, or its value as text.
pub const PARAM_BYTES: usize = 256;
/// A file of settings, the same with its aliases unfolded, and the depth of one in YAML.
pub const SETTINGS_BYTES: usize = 4 * MIB;
pub const UNFOLDED_SETTINGS_BYTES: usize = 64 * MIB;
pub const SETTINGS_NESTING: usize = 200;
/// Logs found in folders.
pub const LOGS: usize = 10_000;
/// Levels of a folder that are searched for logs.
pub const FOLDER_DEPTH: usize = 8;
