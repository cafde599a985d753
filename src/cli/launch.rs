//! `run` and `demo`: start a trainer, and watch it on screen or in plain lines.

use std::io::{self, IsTerminal};
use std::ops::ControlFlow::{self, Break, Continue};
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::args::{Demo, Display, Judging, Run, Stopping};
use super::guard::{self, TIME_TO_FLUSH};
use super::settings::{Armer, File};
use super::{refuse_unreadable, screen};
use crate::control::Arming;
use crate::monitor::{self, Front, Monitor, Origin, Settings, Status};
use crate::process::{self, BackgroundWriter, Signal, Signals, Trainer};
use crate::report::{self, summary};
use crate::rule::RuleOptions;
use crate::source::{Layout, LogPath, RUN_LOG, RUN_OUTPUT};
use crate::ui::{App, Exit, Owner};
use crate::{control, text};

const DEMO_PATIENCE: i64 = 20;
const DEMO_SECONDS_PER_EPOCH: f64 = 0.6;
/// In plain lines, evaluations are reported no more often than this.
const REPORT_EVERY: Duration = Duration::from_millis(200);
const LAST_LINES: usize = 8;

/// A trainer about to be started.
struct Launch {
    command: Command,
    folder: PathBuf,
    own_log: Option<PathBuf>,
    signal: Option<i32>,
    owner: Owner,
}

pub fn run(file: &File, args: Run) -> Result<u8> {
    let settings = file.settings(args.judging, args.stopping, Armer::FlagsOrFile)?;
    let folder = fresh_folder(&args.dir).with_context(|| {
        format!("cannot make a folder in {}; pass --dir with a writable one", text::path(&args.dir))
    })?;
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    Launch { command, folder, own_log: args.log, signal: args.signal, owner: Owner::User }.start(
        file,
        settings,
        &args.display,
    )
}

pub fn demo(args: &Demo) -> Result<u8> {
    let (file, folder) = (File::default(), tempfile::Builder::new().prefix("stopwatch-demo-").tempdir()?);
    let judging =
        Judging { rule: RuleOptions { patience: Some(DEMO_PATIENCE), ..RuleOptions::default() }, ..Judging::default() };
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["demo-trainer", "--seconds-per-epoch", &(DEMO_SECONDS_PER_EPOCH / args.speed).to_string()]);
    let launch = Launch { command, folder: folder.path().to_owned(), own_log: None, signal: None, owner: Owner::Demo };
    launch.start(&file, file.settings(judging, Stopping::default(), Armer::Flags)?, &args.display)
}

/// Named by the time, and linked to as `latest`.
fn fresh_folder(parent: &Path) -> io::Result<PathBuf> {
    std::fs::create_dir_all(parent)?;
    let stamp = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string();
    for number in 1.. {
        let name = if number == 1 { stamp.clone() } else { format!("{stamp}-{number}") };
        match std::fs::create_dir(parent.join(&name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
            made => made?,
        }
        // The link is a convenience, which some file systems do not offer.
        #[cfg(unix)]
        {
            let link = parent.join("latest");
            let _ = link.is_symlink().then(|| std::fs::remove_file(&link));
            let _ = std::os::unix::fs::symlink(&name, link);
        }
        return Ok(parent.join(name));
    }
    Err(io::ErrorKind::AlreadyExists.into())
}

impl Launch {
    fn start(mut self, file: &File, mut settings: Settings, display: &Display) -> Result<u8> {
        let (fresh_log, output) = (self.folder.join(RUN_LOG), self.folder.join(RUN_OUTPUT));
        let stop_file = control::default_path(&fresh_log);
        let stop_config = &mut settings.stop_config;
        // A trainer with a log of its own may poll beside that log instead.
        stop_config
            .files
            .extend(self.own_log.as_deref().filter(|_| stop_config.files.is_empty()).map(control::default_path));
        stop_config.files.insert(0, stop_file.clone());
        let log = self.own_log.clone().unwrap_or(fresh_log);
        self.command
            .env("STOPWATCH_LOG", path::absolute(&log)?)
            .env("STOPWATCH_STOP_FILE", path::absolute(&stop_file)?)
            .env("PYTHONUNBUFFERED", "1");
        self.command.envs(settings.overrides.metric.iter().map(|metric| ("STOPWATCH_METRIC", metric)));
        self.command.envs(settings.overrides.mode.map(|mode| ("STOPWATCH_MODE", mode.name())));

        super::refuse_log_as_stop_file(std::slice::from_ref(&log), &settings)?;
        let mut monitor = Monitor::new(settings);
        let layout = if self.own_log.is_some() { Layout::File } else { Layout::FileOr(output.clone()) };
        if log.is_dir() {
            bail!(super::Usage("--log takes a file; for a folder of runs or event files, start stopwatch-tui FOLDER beside the trainer".to_owned()));
        }
        monitor.add(LogPath { path: log, layout }, Origin::Named);
        monitor.catch_up();
        refuse_unreadable(&monitor)?;
        let watch = monitor.status(0);
        if let (Arming::Refused(why), true) = (watch.arming(), watch.log().runs().is_empty()) {
            bail!("{why}");
        }
        let signals = Signals::listen(monitor.waker())?;
        let program = self.command.get_program().to_string_lossy().into_owned();
        let trainer = Trainer::start(self.command, output, self.signal)
            .with_context(|| format!("cannot start {program} (is it on PATH, and executable?)"))?;

        let (look, lens) = file.looks(display);
        let mut app = App::new(monitor, look, lens).with_trainer(trainer, self.owner);
        // With no terminal to take over, the trainer is guarded in plain lines all the same.
        let exit = (screen::has_terminal() && io::stdin().is_terminal() && process::is_in_foreground())
            .then(|| screen::show(&mut app, &signals).ok())
            .flatten();
        if exit == Some(Exit::TerminalGone) {
            let _ = process::leave_terminal(std::fs::File::create(self.folder.join("monitor.out")).ok().as_ref());
        }
        let (monitor, Some(trainer)) = app.into_parts() else { bail!("the trainer was lost") };
        let mut job = Job { monitor, trainer, owner: self.owner, out: BackgroundWriter::new(io::stdout()) };
        let status = job.finish(exit, &signals);
        job.out.drain(TIME_TO_FLUSH);
        Ok(status)
    }
}

struct Job {
    monitor: Monitor,
    trainer: Trainer,
    owner: Owner,
    out: BackgroundWriter,
}

impl Job {
    /// `exit` is how the screen closed, if there was one.
    fn finish(&mut self, exit: Option<Exit>, signals: &Signals) -> u8 {
        let own_status = match exit {
            None => {
                let watch = self.monitor.status(0);
                let arming = if matches!(watch.arming(), Arming::Off | Arming::Refused(_)) {
                    "nothing will be stopped"
                } else {
                    "armed"
                };
                self.out.line(&format!(
                    "watching {}: {}; {arming}; the trainer is process {}",
                    watch.name(),
                    watch.rule().describe(),
                    self.trainer.id()
                ));
                self.guard_in_lines(signals, true)
            }
            Some(Exit::TerminalGone) if self.owner == Owner::User => self.guard_in_lines(signals, false),
            Some(Exit::Signal(status)) => status,
            Some(Exit::Asked | Exit::TerminalGone) => {
                while self.trainer.status().is_some() && self.trainer.read_output(|_| {}) {}
                self.trainer.transcript().last_lines(LAST_LINES).iter().for_each(|line| self.out.line(line));
                0
            }
        };
        match self.trainer.status() {
            Some(_) => self.sum_up(),
            None if self.owner == Owner::Demo => self.trainer.kill(),
            None => self.hand_over(),
        }
        self.trainer.status().unwrap_or(own_status)
    }

    /// Until the trainer leaves, or a signal ends us; then returns the status that reports it.
    fn guard_in_lines(&mut self, signals: &Signals, echoes: bool) -> u8 {
        let reported = (self.evaluations(), Instant::now());
        monitor::run(&mut Lines { job: self, signals, echoes, reported })
    }

    fn evaluations(&self) -> usize {
        self.monitor.status(0).latest().map_or(0, |verdict| verdict.evaluations())
    }

    fn log(&self) -> PathBuf {
        self.monitor.status(0).path().to_owned()
    }

    fn sum_up(&self) {
        let watch = self.monitor.status(0);
        self.out.line("");
        match watch.emptiness() {
            Some(_) => {
                self.out.line("The trainer logged no metrics, so nothing was judged; see stopwatch-tui run --help.")
            }
            None => summary::one(watch).iter().skip(1).for_each(|line| self.out.line(line)),
        }
        if self.owner == Owner::User {
            self.out.line(&format!("  output    {}", text::path(self.trainer.output())));
            self.out.line(&format!(
                "  open it   stopwatch-tui {}",
                shlex::try_quote(&text::path(&self.log())).unwrap_or_default()
            ));
        }
    }

    fn hand_over(&self) {
        let (watch, mut settings) = (self.monitor.status(0), self.monitor.settings().clone());
        // Only a parent can be sure of its child's number, but no new evaluation comes from a dead one.
        let signal = self.trainer.signal().map(|signal| format!("kill -{signal} {}", self.trainer.id()));
        settings.stop_config.command =
            signal.into_iter().chain(settings.stop_config.command).reduce(|first, second| format!("{first}; {second}"));
        let command = guard::command(watch.rule(), watch.overrides(), &[self.log()], &settings);
        self.out.line(&format!(
            "The trainer runs on as process {}, and nothing guards it now. Its output is in {}",
            self.trainer.id(),
            text::path(self.trainer.output())
        ));
        self.out.line(&format!("  to watch it: {}", command.replacen(" guard", "", 1)));
        if self.monitor.status(0).rule().can_fire() {
            self.out.line(&format!("  to guard it: {command}"));
        }
    }
}

/// A job guarded in plain lines.
struct Lines<'a> {
    job: &'a mut Job,
    signals: &'a Signals,
    /// The trainer's output is passed on.
    echoes: bool,
    /// How many evaluations there were at the last report, and when that was.
    reported: (usize, Instant),
}

impl Front for Lines<'_> {
    type Exit = u8;

    fn monitor(&mut self) -> &mut Monitor {
        &mut self.job.monitor
    }

    fn turn(&mut self, _: bool) -> ControlFlow<u8, Option<Instant>> {
        let Job { monitor, trainer, out, .. } = self.job;
        if let Some(command) = trainer.tend(monitor.status(0)) {
            monitor.tell(0, command);
        }
        let (has_exited, may_echo) = (trainer.status().is_some(), self.echoes && out.backlog() < 1 << 20);
        if may_echo {
            trainer.read_output(|line| out.line(line));
        }
        while self.echoes && has_exited && trainer.read_output(|line| out.line(line)) {
            out.drain(TIME_TO_FLUSH);
        }
        let evaluations = self.job.evaluations();
        let Job { monitor, trainer, out, owner } = self.job;
        if evaluations != self.reported.0 && (self.reported.0 == 0 || self.reported.1.elapsed() >= REPORT_EVERY) {
            self.reported = (evaluations, Instant::now());
            progress(monitor.status(0)).iter().for_each(|line| out.line(line));
        }
        guard::tell(monitor, out);
        match self.signals.take() {
            _ if has_exited && !monitor.status(0).is_running_command() => {
                if self.echoes {
                    trainer.transcript().open_line().iter().for_each(|line| out.line(line));
                }
                Break(0)
            }
            Some(Signal::Quit(status)) => Break(status),
            Some(Signal::HangUp) if *owner == Owner::Demo => Break(0),
            _ => Continue((may_echo && trainer.transcript().is_behind()).then(Instant::now)),
        }
    }
}

fn progress(watch: Status) -> Option<String> {
    let run = report::all_runs(watch).last()?;
    let (place, what) = summary::evaluation(&run.verdict, &run.verdict.detector()?)?;
    Some(format!("[stopwatch] {} {place}: {} {what}", run.run_name(), run.verdict.metric()?).replacen("]  ", "] ", 1))
}
