//! The commands that open the screen on existing logs.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::args::{self, Alerting, Check, Display, Judging, Logs, Stopping};
use super::inspect::{self, Finished};
use super::settings::{Armer, File};
use super::{guard, open_live, print, refuse_unreadable};
use crate::control::{Arming, Kind};
use crate::duty::{Alerts, Duty};
use crate::job::Job;
use crate::monitor::{Moment, Needs, Status};
use crate::process::Signals;
use crate::ui::{self, App, Exit, Owner, Replay};

const HUNG_UP: u8 = 129;

pub fn has_terminal() -> bool {
    io::stdout().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn show(app: &mut App, signals: &Signals) -> Result<Exit> {
    ui::run(app, signals).context("cannot use this terminal; try check, or guard")
}

fn status(exit: Exit) -> u8 {
    match exit {
        Exit::Asked => 0,
        Exit::Signal(status) => status,
        Exit::TerminalGone => HUNG_UP,
    }
}

pub fn watch(
    file: &File,
    paths: &[PathBuf],
    judging: Judging,
    stopping: Stopping,
    alerting: &Alerting,
    display: &Display,
) -> Result<u8> {
    if !has_terminal() {
        if judging.rule.gives_criterion() {
            super::complain(
                "no terminal, so this only reports; to watch and stop without a screen, use stopwatch-tui guard",
            );
        }
        return inspect::check(
            file,
            Check {
                logs: Logs { paths: paths.to_vec() },
                json: false,
                exit_code: false,
                choosing: Default::default(),
                judging,
            },
        );
    }
    if paths.iter().any(|path| path == "-") && io::stdin().is_terminal() {
        bail!(super::Usage(
            "- reads a pipe, but standard input is the terminal; try: python train.py | stopwatch-tui -".to_owned()
        ));
    }
    let settings = file.settings(judging, stopping, Armer::Flags)?;
    let mut receivers = alerting.receivers()?;
    // With the URL in a shell's profile, every look at a job would tell of it once more.
    if !settings.arm && alerting.notify == std::env::var(crate::control::NOTIFY_VARIABLE).ok() {
        receivers.webhook = None;
    }
    let mut monitor = open_live(paths, settings)?;
    let signals = Signals::listen(monitor.waker())?;
    monitor.poll(Moment::now());
    refuse_unreadable(&monitor)?;
    let duty = Duty::new(&monitor, Kind::Screen, None, Alerts::new(receivers, &paths[0]));
    let (look, lens) = file.looks(display);
    let mut app = App::of(Job::new(monitor, Some(duty)), Owner::User, look, lens);
    let exit = show(&mut app, &signals);
    app.close();
    let exit = exit?;
    if exit != Exit::TerminalGone {
        print(farewell(&app, paths))?;
    }
    std::mem::forget(app);
    Ok(status(exit))
}

/// How to keep up the protection that the screen gave.
fn farewell(app: &App, paths: &[PathBuf]) -> Vec<String> {
    let (monitor, settings) = (app.monitor(), app.monitor().settings());
    let guarded: Vec<_> = monitor.shown().filter(|&watch| ui::protects(watch)).collect();
    let is_as_given = |watch: Status| watch.arming() != Arming::Off && *watch.policy() == settings.policy();
    let commands = if app.guards_folders() && monitor.shown().all(is_as_given) {
        vec![guard::command(&settings.policy(), paths, settings)]
    } else {
        guarded.iter().map(|watch| guard::command(watch.policy(), &[watch.path().to_owned()], settings)).collect()
    };
    let was_reset = guarded.iter().flat_map(|watch| watch.verdicts()).any(|verdict| verdict.was_reset_by_hand());
    let opening = (!commands.is_empty()).then_some("Nothing guards the job now. To go on without a screen:");
    let caveat = was_reset.then_some("It will not know of your reset; stopwatch-tui set --reset gives it one.");
    opening
        .map(str::to_owned)
        .into_iter()
        .chain(commands.iter().map(|command| format!("  {command}")))
        .chain(caveat.map(str::to_owned))
        .collect()
}

pub fn replay(file: &File, args: args::Replay) -> Result<u8> {
    if !has_terminal() {
        return inspect::check(
            file,
            Check {
                logs: Logs { paths: vec![args.log] },
                json: false,
                exit_code: false,
                choosing: Default::default(),
                judging: args.judging,
            },
        );
    }
    let finished = Finished::read_whole(file, &[args.log], args.judging, Needs::Everything)?;
    if let Some(why) = inspect::unjudged(finished.only()?) {
        bail!("{why}");
    }
    let (look, lens) = file.looks(&args.display);
    let mut app =
        App::new(finished.into_monitor(), look, lens).replaying(Replay::new(args.speed, args.paused, Instant::now()));
    let signals = Signals::listen(app.monitor().waker())?;
    show(&mut app, &signals).map(status)
}
