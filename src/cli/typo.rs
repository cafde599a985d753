//! "Did you mean": a mistyped command would otherwise be waited for, as a log that has yet to appear.

use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, Parser};

use super::Usage;
use super::args::Cli;

/// Commands this short are one slip from many a real name: `rnn`, `net`, `gan`.
const SHORT: usize = 3;

pub fn refuse(words: &[OsString]) -> Result<(), Usage> {
    let Some(word) = words.get(1).and_then(|word| word.to_str()) else { return Ok(()) };
    let is_plain = word.starts_with(char::is_alphabetic) && word.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
    if !is_plain || word == "help" || Path::new(word).symlink_metadata().is_ok() {
        return Ok(());
    }
    let cli = Cli::command();
    if cli.find_subcommand(word).is_some() {
        return Ok(());
    }
    let names = cli.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name);
    let slips = |name: &str| strsim::damerau_levenshtein(&word.to_lowercase(), name);
    let is_meant = |name: &&str| {
        let mended = words.iter().enumerate().map(|(at, word)| if at == 1 { name.into() } else { word.clone() });
        // `runs` and `plots` are folders, unless what follows fits the command alone.
        let may_be_log = name.len() <= SHORT || word.strip_suffix('s') == Some(name);
        slips(name) <= 1 + name.len() / 7 && (!may_be_log || (words.len() > 2 && Cli::try_parse_from(mended).is_ok()))
    };
    match names.filter(is_meant).min_by_key(|name| slips(name)) {
        Some(name) => Err(Usage(format!(
            "there is no command or log {word}; did you mean {name}? To wait for a log of that name, write ./{word}"
        ))),
        None => Ok(()),
    }
}
