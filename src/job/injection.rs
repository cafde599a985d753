//! `run --inject`: the Python package that the binary carries, and what it reports from inside the trainer.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{self, Path};
use std::process::Command;

use rustc_hash::FxHashSet;

use crate::control::Event;
use crate::verdict::Diagnostic;

/// Names the file of reports.
pub const INJECT_VARIABLE: &str = "STOPWATCH_INJECT";
const FOLDER: &str = ".inject";
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/python.rs"));
const NOTHING_FOUND: &str = "no Keras 3, Lightning, transformers or Ultralytics trainer has begun; \
    if there is one, the command hides PYTHONPATH from it";

pub struct Injection {
    reports: BufReader<File>,
    line: Vec<u8>,
    /// A loop around `fit`, a sweep and the ranks of a job all say the same many times.
    said: FxHashSet<Vec<u8>>,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Silent,
    Heard,
    Failed,
}

impl Injection {
    /// Unpacks the package in a run's folder, where every Python under `command` will find it.
    pub fn prepare(run: &Path, command: &mut Command) -> io::Result<Self> {
        let folder = path::absolute(run.join(FOLDER))?;
        for (name, source) in FILES {
            let file = folder.join(name);
            fs::create_dir_all(file.parent().unwrap_or(&folder))?;
            fs::write(file, source)?;
        }
        let reports = folder.join("reports");
        File::create(&reports)?;
        let theirs = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty());
        let path = std::env::join_paths([folder].into_iter().chain(theirs.iter().flat_map(std::env::split_paths)));
        command.env("PYTHONPATH", path.map_err(io::Error::other)?).env(INJECT_VARIABLE, &reports);
        let reports = BufReader::new(File::open(reports)?);
        Ok(Self { reports, line: Vec::new(), said: FxHashSet::default(), state: State::Silent })
    }

    /// What has been reported since the last call. `is_overdue` if a trainer should have been heard of by now.
    pub fn news(&mut self, is_overdue: bool) -> Vec<Event> {
        let mut events = Vec::new();
        while self.reports.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            let line = std::mem::take(&mut self.line);
            let Some(event) = parse(&String::from_utf8_lossy(&line)) else { continue };
            let before = self.state;
            self.state = match event {
                Event::NotAttached(_) => State::Failed,
                Event::Trouble(_) if before == State::Failed => before,
                _ => State::Heard,
            };
            events.extend((self.said.insert(line) || self.state != before).then_some(event));
        }
        if is_overdue && self.state == State::Silent {
            self.state = State::Failed;
            events.push(Event::NotAttached(Diagnostic::NotAttached(NOTHING_FOUND.to_owned())));
        }
        events
    }
}

/// `failed\tkeras 2.15.0: ImportError: ...`
fn parse(line: &str) -> Option<Event> {
    let (kind, words) = line.trim_end().split_once('\t')?;
    Some(match (kind, words.to_owned()) {
        ("attached", framework) => Event::Attached(framework),
        ("own", words) => Event::ScriptsOwn(words),
        ("failed", why) => Event::NotAttached(Diagnostic::NotAttached(why)),
        // The fit that has the log can still be stopped.
        ("unwatched", why) => Event::Trouble(Diagnostic::NotAttached(why)),
        _ => return None,
    })
}
