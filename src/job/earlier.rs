//! The earlier runs in `run`'s directory, and which of them a resumed job continues.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use crate::control::{self, JobEnd, Liveness, Record, Sighting};
use crate::monitor::{Monitor, Settings, Status};
use crate::source::{EARLIER, RUN_LOG, RUN_OUTPUT};
use crate::store::Position;
use crate::text;
use crate::verdict::Verdict;

/// Of other commands' runs, so many of the latest are read to see whether this looks like a resume.
const MOST_STRANGERS: usize = 8;

struct Forerunner {
    folder: PathBuf,
    record: Option<Record>,
    is_same_job: bool,
}

pub struct Earlier {
    own_folder: PathBuf,
    /// Unfinished, dead and not continued yet, the latest first.
    runs: Vec<Forerunner>,
    /// The user named the only one.
    is_named: bool,
    /// When our folder was made, by the clock that dates their logs too.
    began: Option<SystemTime>,
    /// Our output has been tried. The log may yet take its place, and is tried too.
    has_tried_output: bool,
}

fn made(folder: &Path) -> Option<SystemTime> {
    folder.metadata().ok()?.modified().ok()
}

fn sighting(folder: &Path) -> Option<Sighting> {
    Sighting::at(&control::record_beside(&folder.join(RUN_LOG)), None, Instant::now()).ok()?
}

/// The trainer's output stays locked for as long as it lives, with or without its monitor.
fn is_training(folder: &Path) -> bool {
    File::open(folder.join(RUN_OUTPUT))
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    // Within one second, `-10` comes after `-9`.
    names.sort_by_cached_key(|name| name.split('-').map(|part| (part.len(), part.to_owned())).collect::<Vec<_>>());
    names
}

impl Earlier {
    /// `job` is the [`identity`](super::identity()) of the command that will run in `own_folder`.
    pub fn beside(own_folder: &Path, job: &str) -> Self {
        let (mut runs, mut continued, mut has_finished) = (Vec::new(), Vec::new(), false);
        let parent = control::folder(own_folder);
        // A run is named by its time.
        for name in names_in(parent).into_iter().rev() {
            let folder = parent.join(&name);
            let Some(sighting) = sighting(&folder) else { continue };
            let record = sighting.record();
            let end = record.logs.values().next().and_then(|log| log.end);
            continued.extend(names_in(&folder.join(EARLIER)));
            let (is_same_job, is_unfinished) =
                (record.keeper.job.as_deref() == Some(job), end.is_none_or(|(end, _)| end.is_unfinished()));
            // A later run to its end has written over the checkpoints of those before it.
            has_finished |= is_same_job && !is_unfinished;
            if is_unfinished && sighting.liveness() != Liveness::Alive && !is_training(&folder) {
                let is_same_job = is_same_job && !has_finished;
                runs.push((name, Forerunner { folder, is_same_job, record: Some(record.clone()) }));
            }
        }
        let is_continued =
            |name: &str| continued.iter().any(|copy| copy.split_once(' ').is_some_and(|copy| copy.1 == name));
        let runs = runs.into_iter().filter(|(name, _)| !is_continued(name)).map(|(_, run)| run).collect();
        Self {
            own_folder: own_folder.to_owned(),
            runs,
            is_named: false,
            began: made(own_folder),
            has_tried_output: false,
        }
    }

    /// Call before `latest` is moved on, since it may be what was named.
    pub fn resolve(named: &Path) -> Result<PathBuf, String> {
        let folder = if named.is_file() { control::folder(named) } else { named };
        match folder.canonicalize() {
            Ok(folder) if is_training(&folder) => Err("its trainer is still running".to_owned()),
            Ok(folder) if folder.join(RUN_OUTPUT).is_file() => Ok(folder),
            _ => Err("it is not a folder that run made".to_owned()),
        }
    }

    pub fn named(own_folder: &Path, folder: PathBuf) -> Self {
        let record = sighting(&folder).map(|sighting| sighting.record().clone());
        let runs = vec![Forerunner { folder, record, is_same_job: true }];
        Self {
            own_folder: own_folder.to_owned(),
            runs,
            is_named: true,
            began: made(own_folder),
            has_tried_output: false,
        }
    }

    /// Of the same job, where the Python package may find its weights.
    pub fn logs(&self) -> impl Iterator<Item = PathBuf> {
        let same = self.runs.iter().filter(|run| run.is_same_job);
        same.filter_map(|run| std::path::absolute(run.folder.join(RUN_LOG)).ok())
    }

    /// Whether `watch` shows a first evaluation that [`Self::adopt`] has not been tried on.
    pub(super) fn is_due(&self, watch: Status) -> bool {
        watch.latest().is_some_and(|run| run.evaluations() > 0)
            && !(self.has_tried_output && watch.source().is_stand_in)
    }

    /// Copies in the log that `watch` continues, and returns its folder and record, or why that is not certain.
    /// `None` if this is no resume.
    pub(super) fn adopt(
        &mut self,
        watch: Status,
        settings: &Settings,
    ) -> Option<Result<(PathBuf, Option<Record>), String>> {
        self.has_tried_output = watch.source().is_stand_in;
        let ours = watch.latest()?;
        let (says, opening) = (ours.run().fit().resume(), ours.run().rows().position(0));
        let is_at_start =
            opening.epoch().is_none_or(|epoch| epoch <= 1.0) && opening.step().is_none_or(|step| step <= 1.0);
        if !self.is_named && (says == Some(false) || (says.is_none() && is_at_start)) {
            return None;
        }
        let (same, others): (Vec<_>, Vec<_>) = self.runs.iter().partition(|run| run.is_same_job);
        let settings = settings.only_reading();
        let mut reaching = Vec::new();
        for run in same.into_iter().chain(others.into_iter().take(MOST_STRANGERS)) {
            let Ok(mut monitor) = Monitor::open(&[run.folder.join(RUN_LOG)], settings.clone()) else { continue };
            monitor.read_all();
            let theirs = monitor.status(0);
            let was_cut_off = run.record.iter().flat_map(|record| record.logs.values()).any(|log| log.end.is_some());
            let is_unfinished = was_cut_off || theirs.job_end().is_none_or(JobEnd::is_unfinished);
            let is_dead = theirs.source().modified <= self.began;
            let fit = theirs.latest().filter(|theirs| is_unfinished && is_dead && leads_to(theirs, &ours));
            if self.is_named || fit.is_some() {
                let has_same_params = fit.is_none_or(|theirs| theirs.run().fit().has_params_of(ours.run().fit()));
                let files: Vec<_> = theirs.files().into_iter().map(Path::to_owned).collect();
                reaching.push((self.is_named || (run.is_same_job && has_same_params), run, files));
            }
        }
        let count = reaching.len();
        reaching.retain(|(is_same, ..)| *is_same);
        Some(match (reaching.pop(), reaching.len()) {
            (Some((_, run, files)), 0) => match copy_in(&files, &run.folder, &self.own_folder.join(EARLIER)) {
                Ok(()) => Ok((run.folder.clone(), run.record.clone())),
                Err(error) => Err(format!("the log in {} cannot be copied ({error})", text::path(&run.folder))),
            },
            (Some(_), more) => Err(format!("{} unfinished runs of this command reach this far", more + 1)),
            (None, _) if count > 0 => {
                Err("the unfinished runs that reach this far had other arguments or params, or were run again"
                    .to_owned())
            }
            (None, _) if says == Some(true) => Err("no unfinished run of this command reaches this far".to_owned()),
            (None, _) => return None,
        })
    }
}

/// Whether `ours` opens past their first evaluation, and evaluates no later than they next would have.
fn leads_to(theirs: &Verdict, ours: &Verdict) -> bool {
    let (Some(first), Some(last), Some(next)) = (theirs.point(1), theirs.newest(), ours.point(1)) else { return false };
    let is_within_reach = |part: fn(Position) -> Option<f64>| {
        let (last, next) = (part(last.position())?, part(next.position())?);
        let stride = theirs.stride(|series, at| part(theirs.run().position(series, at)));
        Some(next <= part(theirs.run().frontier()).unwrap_or(last).max(last) + stride.unwrap_or(last.max(1.0)))
    };
    let by_step = if theirs.run().steps_restart() { None } else { is_within_reach(Position::step) };
    theirs.metric() == ours.metric()
        && ours.run().rows().position(0).is_after(first.position())
        && by_step.or_else(|| is_within_reach(Position::epoch)) == Some(true)
}

/// The copies make the folder whole by itself. Each is named by its turn and its run, as `0001 20270102-101500`.
fn copy_in(files: &[PathBuf], from: &Path, to: &Path) -> io::Result<()> {
    let draft = tempfile::Builder::new().prefix(".stopwatch-").tempdir_in(control::folder(to))?;
    for (file, turn) in files.iter().zip(1..) {
        let name = match control::folder(file).ends_with(EARLIER) {
            true => file.file_name().unwrap_or_default().to_owned(),
            false => format!("{turn:04} {}", from.file_name().unwrap_or_default().display()).into(),
        };
        // A kill may have cut the last line short.
        let (mut lines, mut copy) =
            (io::BufReader::new(File::open(file)?), io::BufWriter::new(File::create(draft.path().join(name))?));
        let mut line = Vec::new();
        while io::BufRead::read_until(&mut lines, b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            io::Write::write_all(&mut copy, &line)?;
            line.clear();
        }
        io::Write::flush(&mut copy)?;
    }
    fs::set_permissions(draft.path(), control::folder(to).metadata()?.permissions())?;
    fs::rename(draft.path(), to)
}
