//! The commands that open the screen on existing logs.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::args::{self, Check, Display, Judging, Logs, Stopping};
use super::inspect::{self, Finished};
use super::settings::{Armer, File};
use super::{guard, open_live, print, refuse_unreadable};
use crate::control::Arming;
use crate::monitor::{Moment, Needs, Status};
use crate::process::Signals;
use crate::ui::{self, App, Exit, Replay};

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

pub fn watch(file: &File, paths: &[PathBuf], judging: Judging, stopping: Stopping, display: &Display) -> Result<u8> {
    if !has_terminal() {
        if judging.rule.gives_patience() {
            super::complain(
                "no terminal, so this only reports; to watch and stop without a screen, use stopwatch-tui guard",
            );
        }
        return inspect::check(
            file,
            Check { logs: Logs { paths: paths.to_vec() }, json: false, exit_code: false, judging },
        );
    }
    if paths.iter().any(|path| path == "-") && io::stdin().is_terminal() {
        bail!(super::Usage(
            "- reads a pipe, but standard input is the terminal; try: python train.py | stopwatch-tui -".to_owned()
        ));
    }
    let mut monitor = open_live(paths, file.settings(judging, stopping, Armer::Flags)?)?;
    let signals = Signals::listen(monitor.waker())?;
    monitor.poll(Moment::now());
    refuse_unreadable(&monitor)?;
    let (look, lens) = file.looks(display);
    let mut app = App::new(monitor, look, lens);
    let exit = show(&mut app, &signals)?;
    app.release_pipes();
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
    let is_as_given = |watch: Status| {
        watch.arming() != Arming::Off && *watch.rule() == settings.rule && *watch.overrides() == settings.overrides
    };
    let commands = if app.guards_folders() && monitor.shown().all(is_as_given) {
        vec![guard::command(&settings.rule, &settings.overrides, paths, settings)]
    } else {
        guarded
            .iter()
            .map(|watch| guard::command(watch.rule(), watch.overrides(), &[watch.path().to_owned()], settings))
            .collect()
    };
    let was_reset = guarded.iter().flat_map(|watch| watch.verdicts()).any(|verdict| verdict.was_reset_by_hand());
    let opening = (!commands.is_empty()).then_some("Nothing guards the job now. To go on without a screen:");
    let caveat =
        was_reset.then_some("It will not know of your reset; to keep that, append {\"event\": \"reset\"} to the log.");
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
            Check { logs: Logs { paths: vec![args.log] }, json: false, exit_code: false, judging: args.judging },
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
