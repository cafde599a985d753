//! A file of settings to hyperparameters.

use encoding_rs::UTF_8;
use serde_json::Value;

use super::{Params, params, tensorboard, yaml};
use crate::limits;

#[derive(Clone, Debug, PartialEq)]
pub enum SettingsFormat {
    Json,
    Yaml,
    /// Hydra's list of `name=value`.
    Overrides,
    /// The whole file is the value of this one, as in MLflow's `params` folder.
    Value(String),
    TensorBoard,
}

/// None of these quotes the file, which may hold secrets.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SettingsFlaw {
    #[error("is not valid JSON (line {0})")]
    Json(usize),
    #[error("is not valid YAML (line {0})")]
    Yaml(usize),
    #[error("is nested over {} deep", limits::SETTINGS_NESTING)]
    TooDeep,
    #[error("unfolds to over {} MiB", limits::UNFOLDED_SETTINGS_BYTES >> 20)]
    TooManyAliases,
    #[error("does not map names to values")]
    NoNames,
    #[error("is over the limit of {} MiB", limits::SETTINGS_BYTES >> 20)]
    TooLarge,
    #[error("is not a regular file")]
    NotFile,
    #[error("cannot be read ({0})")]
    Io(std::io::ErrorKind),
}

impl SettingsFormat {
    pub fn read(&self, bytes: &[u8]) -> Result<Params, SettingsFlaw> {
        let (mut params, text) = (Params::default(), || UTF_8.decode(bytes).0);
        match self {
            // Its writer has only just opened it.
            _ if bytes.is_empty() => {}
            Self::Json => params.add("", &named(params::parse_json(text().as_bytes()).map_err(SettingsFlaw::Json)?)?),
            Self::Yaml => params.add("", &named(yaml::parse(&text())?)?),
            Self::Overrides => {
                let list = yaml::parse(&text())?;
                let pairs = list.as_array().into_iter().flatten().filter_map(|item| item.as_str()?.split_once('='));
                for (name, value) in pairs.filter(|(name, _)| !name.starts_with('~')) {
                    params.add(name.trim_start_matches('+'), &yaml::parse(value).unwrap_or_else(|_| value.into()));
                }
            }
            // It stores `str(value)`.
            Self::Value(_) if bytes == b"None" => {}
            Self::Value(name) => params.add(name, &text().trim_end().into()),
            Self::TensorBoard => params = tensorboard::all_hparams(bytes),
        }
        Ok(params)
    }
}

fn named(value: Value) -> Result<Value, SettingsFlaw> {
    let mut members = match value {
        Value::Object(members) => members,
        Value::Null => return Ok(value),
        _ => return Err(SettingsFlaw::NoNames),
    };
    // W&B writes `lr: {desc: null, value: 0.01}`.
    members.shift_remove("wandb_version");
    let is_wrapped = |value: &Value| {
        value.as_object().is_some_and(|inner| {
            inner.contains_key("value") && inner.len() - 1 == usize::from(inner.contains_key("desc"))
        })
    };
    if members.values().all(is_wrapped) {
        members.values_mut().for_each(|value| *value = value["value"].take());
    }
    Ok(members.into())
}
