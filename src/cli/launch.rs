//! `run` and `demo`: start a trainer, and watch it on screen or in plain lines.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use super::args::{Demo, Display, Judging, Run, Stopping};
use super::lines::Lines;
use super::settings::{Armer, File};
use super::{Usage, refuse_unreadable, screen};
use crate::control::{Arming, Event, JobEnd, Kind, NOTIFY_VARIABLE};
use crate::duty::{Alerts, Duty};
use crate::job::{self, Earlier, INJECT_VARIABLE, Injection, Job, Scout};
use crate::monitor::{Monitor, Origin, Settings};
use crate::process::{self, Signals, Trainer};
use crate::rule::RuleOptions;
use crate::source::{Database, Layout, LogPath, RUN_LOG, RUN_OUTPUT};
use crate::ui::{App, Exit, Owner};
use crate::{control, text};

const DEMO_PATIENCE: i64 = 20;
const DEMO_SECONDS_PER_EPOCH: f64 = 0.6;
/// What the trainer is told. It must not get those of a `run` that started us.
const VARIABLES: [&str; 6] = [
    "STOPWATCH_LOG",
    "STOPWATCH_LOG_DIR",
    "STOPWATCH_STOP_FILE",
    "STOPWATCH_EARLIER",
    "STOPWATCH_RESUME",
    INJECT_VARIABLE,
];

/// A trainer about to be started.
struct Launch {
    command: Command,
    folder: PathBuf,
    own_log: Option<PathBuf>,
    signal: Option<i32>,
    owner: Owner,
    alerts: Alerts,
    identity: Option<String>,
    earlier: Option<Earlier>,
    injection: Option<Injection>,
    scout: Option<Scout>,
}

pub fn run(file: &File, args: Run) -> Result<u8> {
    let receivers = args.alerting.receivers()?;
    let settings = file.settings(args.judging, args.stopping, Armer::FlagsOrFile)?;
    if let Some(log) =
        args.log.as_ref().filter(|log| args.inject && matches!(Place::of(log), Place::File | Place::Database))
    {
        let advice = "leave --log out, or name a folder for the logs of many trainers";
        bail!(Usage(format!("--inject writes a log of its own, which would spoil {}; {advice}", text::path(log))));
    }
    let resolve = |named: &PathBuf| {
        Earlier::resolve(named).map_err(|why| Usage(format!("cannot resume {}: {why}", text::path(named))))
    };
    let resumed = args.resume.as_ref().map(resolve).transpose()?;
    let folder = fresh_folder(&args.dir).with_context(|| {
        format!("cannot make a folder in {}; pass --dir with a writable one", text::path(&args.dir))
    })?;
    let identity = job::identity(&args.command);
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    VARIABLES.into_iter().chain([NOTIFY_VARIABLE]).for_each(|name| _ = command.env_remove(name));
    command.envs(resumed.as_ref().map(|_| ("STOPWATCH_RESUME", "1")));
    let earlier = match resumed {
        Some(resumed) => Some(Earlier::named(&folder, resumed)),
        None => args.log.is_none().then(|| Earlier::beside(&folder, &identity)),
    };
    let logs = earlier.as_ref().and_then(|earlier| std::env::join_paths(earlier.logs()).ok());
    command.envs(logs.map(|logs| ("STOPWATCH_EARLIER", logs)));
    let alerts = Alerts::new(receivers, args.log.as_ref().unwrap_or(&folder));
    let injection = args.inject.then(|| Injection::prepare(&folder, &mut command)).transpose();
    let injection = injection.with_context(|| format!("cannot set up --inject in {}", text::path(&folder)))?;
    let (own_log, identity) = (args.log, Some(identity));
    let launch = Launch {
        command,
        folder,
        own_log,
        signal: args.signal,
        owner: Owner::User,
        alerts,
        identity,
        earlier,
        injection,
        scout: Some(Scout::new(&args.command)),
    };
    launch.start(file, settings, &args.display)
}

pub fn demo(args: &Demo) -> Result<u8> {
    let (file, folder) = (File::default(), tempfile::Builder::new().prefix("stopwatch-demo-").tempdir()?);
    let judging =
        Judging { rule: RuleOptions { patience: Some(DEMO_PATIENCE), ..RuleOptions::default() }, ..Judging::default() };
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["demo-trainer", "--seconds-per-epoch", &(DEMO_SECONDS_PER_EPOCH / args.speed).to_string()]);
    let launch = Launch {
        command,
        folder: folder.path().to_owned(),
        own_log: None,
        signal: None,
        owner: Owner::Demo,
        alerts: Alerts::default(),
        identity: None,
        earlier: None,
        injection: None,
        scout: None,
    };
    launch.start(&file, file.settings(judging, Stopping::default(), Armer::Flags)?, &args.display)
}

/// Named by the time, and linked to as `latest`.
fn fresh_folder(parent: &Path) -> io::Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let stamp = jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S").to_string();
    for number in 1.. {
        let name = if number == 1 { stamp.clone() } else { format!("{stamp}-{number}") };
        match fs::create_dir(parent.join(&name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
            made => made?,
        }
        // The link is a convenience, which some file systems do not offer.
        #[cfg(unix)]
        {
            let link = parent.join("latest");
            let _ = link.is_symlink().then(|| fs::remove_file(&link));
            let _ = std::os::unix::fs::symlink(&name, link);
        }
        return Ok(parent.join(name));
    }
    Err(io::ErrorKind::AlreadyExists.into())
}

/// What `--log` names.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    File,
    Folder,
    Database,
    /// It is not there yet, and its name does not say.
    Either,
}

impl Place {
    fn of(path: &Path) -> Self {
        // `runs/lr-0.01` has no extension.
        let is_extension = |end: &str| end.len() <= 6 && end.bytes().all(|byte| byte.is_ascii_alphabetic());
        match () {
            () if path.is_dir() || path.to_string_lossy().ends_with(path::is_separator) => Self::Folder,
            () if Database::split(path).is_some() => Self::Database,
            () if path.exists() || path.extension().and_then(|end| end.to_str()).is_some_and(is_extension) => {
                Self::File
            }
            () => Self::Either,
        }
    }
}

impl Launch {
    /// Watches where the trainer will log, and tells it where that is.
    fn open(&mut self, mut settings: Settings) -> Result<Monitor> {
        let (fresh_log, output) = (self.folder.join(RUN_LOG), self.folder.join(RUN_OUTPUT));
        let log = self.own_log.clone().unwrap_or(fresh_log.clone());
        let place = Place::of(&log);
        settings.stop_config.has_signal = self.signal.is_some();
        settings.stop_config.is_injected = self.injection.is_some();
        let (stop_file, files) = (control::default_path(&fresh_log), &mut settings.stop_config.files);
        if place == Place::File {
            // A trainer with a log of its own may poll beside that log instead.
            files.extend(self.own_log.as_deref().filter(|_| files.is_empty()).map(control::default_path));
            files.insert(0, stop_file.clone());
        } else if place != Place::Database {
            self.command.env("STOPWATCH_LOG_DIR", path::absolute(&log)?);
        }
        if matches!(place, Place::File | Place::Either) {
            let stop_file = files.first().cloned().unwrap_or_else(|| control::default_path(&log));
            self.command
                .env("STOPWATCH_LOG", path::absolute(&log)?)
                .env("STOPWATCH_STOP_FILE", path::absolute(stop_file)?);
        }
        self.command.env("PYTHONUNBUFFERED", "1");
        if std::env::var_os("STOPWATCH_BIN").is_none() {
            self.command.env("STOPWATCH_BIN", std::env::current_exe()?);
        }
        self.command.envs(settings.overrides.metric.iter().map(|metric| ("STOPWATCH_METRIC", metric)));
        self.command.envs(settings.overrides.mode.map(|mode| ("STOPWATCH_MODE", mode.name())));

        super::refuse_log_as_stop_file(std::slice::from_ref(&log), &settings)?;
        fs::File::create(&output).with_context(|| format!("cannot write {}", text::path(&output)))?;
        if place != Place::File {
            return Monitor::open(&[log], settings);
        }
        let mut monitor = Monitor::new(settings);
        let layout = if self.own_log.is_some() { Layout::File } else { Layout::FileOr(output) };
        monitor.add(LogPath { path: log, layout }, Origin::Named);
        Ok(monitor)
    }

    fn start(mut self, file: &File, settings: Settings, display: &Display) -> Result<u8> {
        let mut monitor = self.open(settings)?;
        monitor.catch_up();
        refuse_unreadable(&monitor)?;
        if let Some(Arming::Refused(why)) =
            monitor.shown().find(|watch| watch.log().runs().is_empty()).map(|watch| watch.arming())
        {
            bail!("{why}");
        }
        let duty = (self.owner == Owner::User).then(|| {
            let mut duty = Duty::new(&monitor, Kind::Run, self.identity, self.alerts);
            duty.begin(&mut monitor);
            duty
        });
        // A background job that reads its terminal would be suspended, but one in another session is not.
        let is_in_background = io::stdin().is_terminal() && !process::is_in_foreground();
        let has_screen = screen::has_terminal() && io::stdin().is_terminal() && !is_in_background;
        self.command.stdin(if has_screen || is_in_background { Stdio::null() } else { Stdio::inherit() });
        let signals = Signals::listen_for_trainer(monitor.waker())?;
        let mut job = Job::new(monitor, duty);
        let program = self.command.get_program().to_string_lossy().into_owned();
        let trainer = match Trainer::start(
            self.command,
            self.folder.join(RUN_OUTPUT),
            job.monitor().settings().pattern.as_ref(),
            self.signal,
            signals.were_ignored(),
        ) {
            Ok(trainer) => trainer,
            Err(error) => {
                // As a shell has it.
                let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
                super::complain(&format!("cannot start {program} (is it on PATH, and executable?): {error}"));
                job.announce(Event::JobEnded(JobEnd::Crashed { status: Some(status) }));
                job.close();
                return Ok(status);
            }
        };

        let (look, lens) = file.looks(display);
        let mut app = App::of(
            job.with_trainer(trainer, self.earlier).with_helpers(self.injection, self.scout),
            self.owner,
            look,
            lens,
        );
        // With no terminal to take over, the trainer is guarded in plain lines all the same.
        let exit = has_screen.then(|| screen::show(&mut app, &signals).ok()).flatten();
        if exit == Some(Exit::TerminalGone) {
            let _ = process::leave_terminal(fs::File::create(self.folder.join("monitor.out")).ok().as_ref());
        }
        let log = self.own_log.unwrap_or_else(|| self.folder.join(RUN_LOG));
        Ok(Lines::new(app.into_job(), self.owner, log, &signals).finish(exit))
    }
}
