//! The user's `--on-stop` or `--on-event` command. Facts reach it through the environment, never through its text.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::Request;
use crate::text;
use crate::verdict::Number;

/// Its value is a secret, which no child of ours gets.
pub const NOTIFY_VARIABLE: &str = "STOPWATCH_NOTIFY";

pub struct Hook {
    child: Child,
    /// A file rather than a pipe or the terminal, so that it can neither block nor draw.
    output: Option<File>,
}

impl Hook {
    pub(super) fn for_stop(
        command: &str,
        log: &Path,
        stop_file: Option<&Path>,
        bag: Option<&str>,
        request: &Request,
    ) -> io::Result<Self> {
        let number = |number: Option<Number>| number.map(|number| text::exact(number.0)).unwrap_or_default();
        let facts: [(_, OsString); _] = [
            ("STOPWATCH_LOG", log.into()),
            ("STOPWATCH_STOP_FILE", stop_file.unwrap_or(Path::new("")).into()),
            ("STOPWATCH_STOP_JSON", request.json().into()),
            ("STOPWATCH_REASON", serde_json::to_string(&request.reason())?.trim_matches('"').into()),
            ("STOPWATCH_METRIC", request.metric().unwrap_or_default().into()),
            ("STOPWATCH_BAG", text::printable(bag.unwrap_or_default()).into_owned().into()),
            ("STOPWATCH_BEST_VALUE", number(request.best().map(|best| best.value)).into()),
            ("STOPWATCH_BEST_EPOCH", number(request.best().and_then(|best| best.epoch)).into()),
            ("STOPWATCH_BEST_STEP", number(request.best().and_then(|best| best.step)).into()),
        ];
        Self::start(command, facts)
    }

    pub fn start<const N: usize>(command: &str, facts: [(&str, impl AsRef<OsStr>); N]) -> io::Result<Self> {
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
        let output = tempfile::tempfile().ok();
        let sink = || output.as_ref().and_then(|file| file.try_clone().ok()).map_or_else(Stdio::null, Stdio::from);
        let child = Command::new(shell)
            .args([flag, command])
            .envs(facts)
            .env_remove(NOTIFY_VARIABLE)
            .stdin(Stdio::null())
            .stdout(sink())
            .stderr(sink())
            .spawn()?;
        Ok(Self { child, output })
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }

    /// `None` while it runs; then the last line that it printed, as an error if it failed.
    pub fn outcome(&mut self) -> Option<Result<Option<String>, String>> {
        let status = self.child.try_wait().transpose()?;
        let mut printed = Vec::new();
        if let Some(output) = &mut self.output {
            let start = output.metadata().map_or(0, |file| file.len().saturating_sub(400));
            let _ = output.seek(io::SeekFrom::Start(start)).and_then(|_| output.take(400).read_to_end(&mut printed));
        }
        let printed = String::from_utf8_lossy(&printed);
        let last = printed.lines().last().map(str::to_owned);
        Some(match status {
            Ok(status) if status.success() => Ok(last),
            Ok(status) => Err(last.map_or(status.to_string(), |last| format!("{status}: {last}"))),
            Err(error) => Err(error.to_string()),
        })
    }
}
