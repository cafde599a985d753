//! The user's `--on-stop` command. Facts reach it through the environment, never through its text.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use super::Request;
use crate::text;
use crate::verdict::Number;

pub struct Hook {
    child: Child,
    /// A file rather than a pipe or the terminal, so that it can neither block nor draw.
    output: Option<File>,
}

impl Hook {
    pub fn start(
        command: &str,
        log: &Path,
        stop_file: Option<&Path>,
        bag: Option<&str>,
        request: &Request,
    ) -> io::Result<Self> {
        let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
        let number = |number: Option<Number>| number.map(|number| text::exact(number.0)).unwrap_or_default();
        let output = tempfile::tempfile().ok();
        let sink = || output.as_ref().and_then(|file| file.try_clone().ok()).map_or_else(Stdio::null, Stdio::from);
        let child = Command::new(shell)
            .args([flag, command])
            .env("STOPWATCH_LOG", log)
            .env("STOPWATCH_STOP_FILE", stop_file.unwrap_or(Path::new("")))
            .env("STOPWATCH_STOP_JSON", request.json())
            .env("STOPWATCH_REASON", serde_json::to_string(&request.reason())?.trim_matches('"'))
            .env("STOPWATCH_METRIC", request.metric().unwrap_or_default())
            .env("STOPWATCH_BAG", &*text::printable(bag.unwrap_or_default()))
            .env("STOPWATCH_BEST_VALUE", number(request.best().map(|best| best.value)))
            .env("STOPWATCH_BEST_EPOCH", number(request.best().and_then(|best| best.epoch)))
            .env("STOPWATCH_BEST_STEP", number(request.best().and_then(|best| best.step)))
            .stdin(Stdio::null())
            .stdout(sink())
            .stderr(sink())
            .spawn()?;
        Ok(Self { child, output })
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
