//! Flags and `stopwatch.toml`, resolved into settings.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::Usage;
use super::args::{Display, Judging, Reading, Stopping};
use crate::chart::{Lens, SMOOTHING};
use crate::control::{Amendment, StopConfig};
use crate::monitor::{Records, Settings};
use crate::naming::Meaning;
use crate::naming::Overrides;
use crate::rule::RuleOptions;
use crate::text;
use crate::ui::Look;

const FILE: &str = "stopwatch.toml";
/// That of a file which names none.
const VERSION: i64 = 1;
const LARGEST_FILE: u64 = 1 << 20;
const READING_KEYS: [&str; 6] = ["metric", "mode", "train", "x", "by", "trust_curve"];
const DISPLAY_KEYS: [&str; 6] = ["axis", "log_y", "full_y", "smooth", "ascii", "no_bell"];
/// A file that came with a downloaded folder must not be able to run or write anything.
const FLAGS_ONLY: [&str; 11] = [
    "stop_file",
    "stop_content",
    "on_stop",
    "signal",
    "notify",
    "on_event",
    "resume",
    "log",
    "dir",
    "output",
    "pattern",
];

/// What may arm the rule.
#[derive(Clone, Copy, PartialEq)]
pub enum Armer {
    Nothing,
    /// Nothing does, but a script may act on what the rule says.
    ExitStatus,
    /// Opening a viewer must never end a job, whatever file lies in the folder.
    Flags,
    FlagsOrFile,
}

#[derive(Default)]
pub struct File {
    rule: RuleOptions,
    reading: Reading,
    display: Display,
}

impl File {
    pub fn load() -> Result<Self> {
        let parsed = match fs::metadata(FILE) {
            Err(_) => return Ok(Self::default()),
            Ok(file) if !file.is_file() || file.len() > LARGEST_FILE => {
                Err("it is not a regular file of at most 1 MiB; move it away".to_owned())
            }
            Ok(_) => fs::read(Path::new(FILE))
                .map_err(|error| error.to_string())
                .and_then(|bytes| Self::parse(&encoding_rs::UTF_8.decode(&bytes).0)),
        };
        Ok(parsed.map_err(|why| Usage(format!("{FILE}: {}", why.trim_end().replace('\n', " "))))?)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            format!(
                "line {}: {}",
                error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1),
                error.message()
            )
        })?;
        if let Some(version) = table.remove("version").filter(|version| version.as_integer() != Some(VERSION)) {
            return Err(format!("it is of version {version}, and this stopwatch-tui reads version {VERSION}"));
        }
        let (mut rule, mut reading, mut display) = (toml::Table::new(), toml::Table::new(), toml::Table::new());
        for (key, mut value) in table {
            let key = key.to_lowercase().replace('-', "_");
            if let ("mode" | "rule" | "axis", toml::Value::String(word)) = (key.as_str(), &mut value) {
                *word = word.to_lowercase();
            }
            let part = match key.as_str() {
                key if FLAGS_ONLY.contains(&key) => {
                    return Err(format!(
                        "{key} cannot be set here, as no path or command can; remove it and pass --{}",
                        key.replace('_', "-")
                    ));
                }
                key if READING_KEYS.contains(&key) => &mut reading,
                key if DISPLAY_KEYS.contains(&key) => &mut display,
                _ => &mut rule,
            };
            part.insert(key, value);
        }
        let others = [&READING_KEYS[..], &DISPLAY_KEYS].concat().join("`, `");
        let why = |error: toml::de::Error| {
            error.to_string().replace("expected one of `patience`", &format!("expected one of `{others}`, `patience`"))
        };
        Ok(Self {
            rule: rule.try_into().map_err(why)?,
            reading: reading.try_into().map_err(why)?,
            display: display.try_into().map_err(why)?,
        })
    }

    pub fn settings(&self, judging: Judging, stopping: Stopping, armer: Armer) -> Result<Settings> {
        let Judging { rule: flags, reading } = judging;
        let (gives_patience, gives_threshold) = (flags.gives_patience(), flags.target.or(flags.diverge).is_some());
        let arm =
            armer == Armer::FlagsOrFile || (armer == Armer::Flags && (flags.gives_criterion() || gives_threshold));
        let given = flags.clone();
        let mut stored = self.rule.clone();
        // On screen, flags arm only what they name.
        if arm && armer == Armer::Flags {
            (stored.target, stored.diverge) = (None, None);
            (stored.auto, stored.prune) = (Some(false), Some(false));
            if !gives_patience {
                stored = stored.without_patience();
            }
        }
        let from_file = if self.rule == RuleOptions::default() {
            String::new()
        } else {
            format!(" (some settings come from {FILE})")
        };
        let rule = flags.over(stored).and_then(|options| options.resolve()).map_err(|why| Usage(why + &from_file))?;
        let name = |given: Option<String>, stored: &Option<String>| {
            given.or_else(|| stored.clone()).map(|name| text::printable(name.trim()).into_owned())
        };
        // The file's direction belongs to the file's metric.
        let is_own =
            |metric: &String| Some(metric) == self.reading.metric.as_ref() || Meaning::of(metric).mode().is_none();
        let stored_mode = self.reading.mode.filter(|_| reading.metric.as_ref().is_none_or(is_own));
        let overrides = Overrides {
            metric: name(reading.metric.clone(), &None),
            mode: reading.mode,
            train: name(reading.train.clone(), &None),
            x: name(reading.x.clone(), &None),
            by: name(reading.by.clone(), &None),
            trust_curve: reading.trust_curve,
        };
        // What can stop a job goes by its own flags, and never by a record that lies about.
        let follows = !arm && armer != Armer::ExitStatus;
        Ok(Settings {
            records: (armer != Armer::FlagsOrFile).then(Records::default),
            flags: follows.then(|| Amendment { rule: given, overrides }.into()),
            by_folder: Vec::new(),
            rule,
            overrides: Overrides {
                metric: name(reading.metric, &self.reading.metric),
                mode: reading.mode.or(stored_mode),
                train: name(reading.train, &self.reading.train),
                x: name(reading.x, &self.reading.x),
                by: name(reading.by, &self.reading.by),
                trust_curve: reading.trust_curve || self.reading.trust_curve,
            },
            pattern: reading.pattern,
            unwanted: None,
            stop_config: StopConfig {
                has_signal: false,
                is_injected: false,
                files: stopping.stop_file,
                content: stopping.stop_content,
                command: stopping.on_stop,
            },
            arm,
        })
    }

    pub fn looks(&self, flags: &Display) -> (Look, Lens) {
        let (stored, variable) = (&self.display, |name| std::env::var(name).unwrap_or_default());
        let look = Look {
            no_color: !variable("NO_COLOR").is_empty(),
            // The Linux console's font has no braille.
            ascii: flags.ascii || stored.ascii || variable("TERM") == "linux",
            no_bell: flags.no_bell || stored.no_bell,
        };
        let smoothing = usize::from(flags.smooth.or(stored.smooth).unwrap_or(0)).min(SMOOTHING.len() - 1);
        (
            look,
            Lens {
                axis: flags.axis.or(stored.axis),
                window: None,
                log_y: flags.log_y || stored.log_y,
                full_y: flags.full_y || stored.full_y,
                smoothing,
            },
        )
    }
}
