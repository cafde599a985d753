//! The commands that read logs to their end and never stop anything.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rustc_hash::FxHashMap;

use super::args::{Check, Export, Judging, Plot, Stopping, Whatif};
use super::settings::{Armer, File};
use super::{FAILURE, Usage, complain, print};
use crate::chart::{self, Subject};
use crate::control::Decision;
use crate::monitor::{Monitor, Needs, Status};
use crate::report::picture::{self, Kind};
use crate::report::ranking::{self, Listing};
use crate::report::{self, Contender, summary};
use crate::text;

const TRIPPED: u8 = 3;
const OUTPUT_BUFFER: usize = 1 << 16;

pub struct Finished {
    monitor: Monitor,
    /// What is wrong with each log that cannot be used.
    faults: Vec<String>,
}

fn fault(watch: Status) -> Option<String> {
    watch.emptiness().or_else(|| watch.missing_name()).map(|why| format!("{} {why}", watch.name()))
}

impl Finished {
    fn read(file: &File, paths: &[PathBuf], judging: Judging, needs: Needs, armer: Armer) -> Result<Self> {
        let mut monitor = Monitor::open(paths, file.settings(judging, Stopping::default(), armer)?.needing(needs))?;
        monitor.read_all();
        let usable_in =
            |folder: &Path| monitor.shown().any(|watch| watch.path().starts_with(folder) && fault(watch).is_none());
        let barren = monitor.folders().iter().filter(|folder| !usable_in(folder)).map(|folder| {
            let first_fault = monitor.shown().filter(|watch| watch.path().starts_with(folder)).find_map(fault);
            let of_database = || {
                let watch = monitor.statuses().find(|watch| watch.is_database() && watch.path() == folder)?;
                if watch.is_missing() { fault(watch) } else { Some(format!("{} holds no runs with metrics", watch.name())) }
            };
            first_fault.or_else(of_database).unwrap_or_else(|| format!("{} holds no logs with metrics (.jsonl, .json, .csv, .tsv, .log, .txt, .out, event files, .wandb, MLflow, trackio) within {} levels; name the file itself", text::path(folder), crate::limits::FOLDER_DEPTH))
        });
        // In a folder, a log without the metric is passed over, but one that cannot be read is not.
        let is_at_fault = |watch: &Status| !watch.is_found() || (watch.is_shown() && watch.problem().is_some());
        let mut faults: Vec<_> = monitor.statuses().filter(is_at_fault).filter_map(fault).chain(barren).collect();
        faults.dedup();
        Ok(Self { monitor, faults })
    }

    /// For commands that make one thing of all their logs.
    pub fn read_whole(file: &File, paths: &[PathBuf], judging: Judging, needs: Needs) -> Result<Self> {
        let finished = Self::read(file, paths, judging, needs, Armer::Nothing)?;
        match finished.faults.first() {
            Some(fault) => bail!("{fault}"),
            None => Ok(finished),
        }
    }

    pub fn into_monitor(self) -> Monitor {
        self.monitor
    }

    pub fn usable(&self) -> Vec<Status<'_>> {
        self.monitor.shown().filter(|&watch| fault(watch).is_none()).collect()
    }

    /// The runs that stand now, as the flags choose and order them.
    fn list(&self, listing: &Listing) -> Result<Vec<Contender<'_>>> {
        let runs: Vec<_> = self.usable().into_iter().flat_map(report::contenders).collect();
        if !runs.is_empty() {
            listing.check(&runs).map_err(|why| Usage(text::printable(&why).into_owned()))?;
        }
        Ok(listing.apply(runs))
    }

    pub fn only(&self) -> Result<Status<'_>> {
        match self.usable()[..] {
            [only] => Ok(only),
            ref all => bail!(Usage(format!(
                "this takes one log, and there are {}; name one, such as {}",
                all.len(),
                all.first().map(|watch| watch.name()).unwrap_or_default()
            ))),
        }
    }
}

pub fn check(file: &File, args: Check) -> Result<u8> {
    let armer = if args.exit_code { Armer::ExitStatus } else { Armer::Nothing };
    let finished = Finished::read(file, &args.logs.paths, args.judging, Needs::Verdict, armer)?;
    let listing = args.choosing.listing();
    let runs = finished.list(&listing)?;
    let mut watches = finished.usable();
    if !finished.monitor.folders().is_empty() || !listing.is_plain() {
        // A log stands where its foremost run does.
        let places: FxHashMap<_, _> = runs.iter().enumerate().rev().map(|(at, run)| (run.watch.path(), at)).collect();
        watches.retain(|watch| listing.is_plain() || places.contains_key(watch.path()));
        watches.sort_by_key(|watch| places.get(watch.path()).copied().unwrap_or(usize::MAX));
    }
    let printed = match watches[..] {
        [] if finished.faults.is_empty() && !args.json => print(vec!["no run meets the conditions".to_owned()]),
        [] => Ok(()),
        _ if args.json => {
            let mut out = BufWriter::with_capacity(OUTPUT_BUFFER, io::stdout().lock());
            watches.iter().try_for_each(|&watch| report::json::write(&mut out, watch)).and_then(|()| out.flush())
        }
        [only] if listing.is_plain() => print(summary::one(only)),
        _ => print(ranking::lines(runs, |run| run.name())),
    };
    finished.faults.iter().for_each(|fault| complain(fault));
    let says_stop = |&watch: &Status| {
        let mut runs = report::contenders(watch).peekable();
        runs.peek().is_some() && runs.all(|run| matches!(watch.decision_if_armed(run.run), Decision::Stop(_)))
    };
    let status = match () {
        () if !finished.faults.is_empty() => FAILURE,
        () if args.exit_code && !watches.is_empty() && watches.iter().all(says_stop) => TRIPPED,
        () => 0,
    };
    // Freeing a large log takes time that exiting does not.
    std::mem::forget(finished);
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error).context("cannot write the verdict"),
        _ => Ok(status),
    }
}

/// Why a log has no verdict, if it has none.
pub fn unjudged(watch: Status) -> Option<String> {
    let metrics = report::contenders(watch).map(|run| (run.verdict.metric(), run.verdict.mode()));
    let why = match metrics.max_by_key(|(metric, mode)| (metric.is_some(), mode.is_some())).unwrap_or_default() {
        (None, _) => "has no validation series; name a series with --metric".to_owned(),
        (Some(metric), None) => {
            format!("does not say which direction is better for {metric}; pass --mode min or --mode max")
        }
        _ if report::contenders(watch).all(|run| run.verdict.evaluations() == 0) => {
            "has no evaluation in its newest run; try again when it has".to_owned()
        }
        _ => return None,
    };
    Some(format!("{} {why}", watch.name()))
}

pub fn whatif(file: &File, args: Whatif) -> Result<u8> {
    let finished = Finished::read_whole(file, &args.logs.paths, args.judging, Needs::VerdictAndTimes)?;
    let (judged, others): (Vec<_>, Vec<_>) =
        finished.usable().into_iter().partition(|&watch| unjudged(watch).is_none());
    if let Some(why) =
        others.iter().find(|watch| !watch.is_found() || judged.is_empty()).and_then(|&watch| unjudged(watch))
    {
        bail!("{why}");
    }
    others.iter().filter_map(|&watch| unjudged(watch)).for_each(|why| complain(&format!("left out: {why}")));
    judged.iter().filter_map(|watch| watch.latest()?.guess()).take(1).for_each(|guess| complain(&guess.to_string()));
    let runs = judged.iter().flat_map(|&watch| report::contenders(watch));
    let runs: Vec<_> = runs.filter(|run| run.verdict.detector().is_some() && run.verdict.evaluations() > 0).collect();
    if runs.iter().all(|run| run.verdict.optimum().is_none()) {
        bail!("no evaluation is a finite number, so no patience has anything to keep; check the metric");
    }
    let study = report::whatif::Study::new(runs, args.tolerance, args.workers.get());
    if args.json {
        let mut out = BufWriter::with_capacity(OUTPUT_BUFFER, io::stdout().lock());
        study.write_json(&mut out).and_then(|()| out.flush())?;
    } else {
        print(study.lines())?;
    }
    Ok(0)
}

/// A log is never written to, not even by a slip of the hand.
fn create(output: &Path, finished: &Finished) -> Result<std::fs::File> {
    let mut inputs = finished.monitor.shown().flat_map(Status::files);
    if output.is_file()
        && inputs.any(|input| input.is_file() && same_file::is_same_file(input, output).unwrap_or(false))
    {
        bail!(Usage(format!("{} is the log itself; choose another output file", text::path(output))));
    }
    std::fs::File::create(output)
        .with_context(|| format!("cannot write {} (does its folder exist, and is it writable?)", text::path(output)))
}

pub fn plot(file: &File, args: Plot) -> Result<u8> {
    let kind = Kind::of(&args.output).ok_or_else(|| Usage("the output's name must end in .svg or .png".to_owned()))?;
    let finished = Finished::read_whole(file, &args.logs.paths, args.judging, Needs::Everything)?;
    let mut groups = ranking::by_measure(finished.list(&Listing::default())?, |run| run.verdict).into_iter();
    let runs = groups.next().unwrap_or_default();
    for others in groups {
        let (count, metric) = (text::count(others.len(), "run"), others[0].verdict.metric().unwrap_or("nothing"));
        complain(&format!(
            "left out: {count} judged by {metric}, such as {}; one axis shows one metric",
            others[0].name()
        ));
    }
    let names: Vec<_> = runs.iter().map(report::Contender::name).collect();
    let (subject, title) = match &runs[..] {
        [only] => {
            let has_future = summary::has_future(only.watch, &only.verdict);
            (Subject { has_future, ..Subject::of(only.verdict, &chart::main_panel(&only.verdict)) }, only.name())
        }
        all => (
            Subject::overlay(all.iter().map(|run| run.verdict).zip(report::distinctive(&names))),
            text::count(all.len(), "run"),
        ),
    };
    let rule = runs
        .first()
        .filter(|run| run.verdict.detector().is_some())
        .map(|run| format!(" ({})", run.verdict.rule().describe().replace(crate::rule::Rule::EXAMPLE, "")));
    let picture = picture::render(
        kind,
        &args.title.unwrap_or(title + &rule.unwrap_or_default()),
        &subject,
        &file.looks(&args.display).1,
    )?;
    create(&args.output, &finished)?
        .write_all(&picture)
        .with_context(|| format!("cannot write {}", text::path(&args.output)))?;
    Ok(0)
}

pub fn export(file: &File, args: Export) -> Result<u8> {
    let (judging, listing) = (Judging { reading: args.reading, ..Judging::default() }, args.choosing.listing());
    if !args.runs && !listing.is_plain() {
        bail!(Usage("--where and --sort choose among runs, so they need --runs".to_owned()));
    }
    let needs = if args.runs { Needs::Verdict } else { Needs::Everything };
    let finished = Finished::read_whole(file, &[args.log], judging, needs)?;
    let only = || finished.only().map_err(|why| Usage(format!("{why}, or pass --runs for a row each")));
    let (log, runs) = if args.runs { (None, finished.list(&listing)?) } else { (Some(only()?.log()), Vec::new()) };
    let out: Box<dyn Write> = match &args.output {
        Some(path) => Box::new(create(path, &finished)?),
        None => Box::new(io::stdout().lock()),
    };
    let mut out = BufWriter::with_capacity(OUTPUT_BUFFER, out);
    match log {
        Some(log) => report::export::write(&mut out, log)?,
        None => report::export::write_runs(&mut out, &runs)?,
    }
    out.flush()?;
    Ok(0)
}
