//! The commands that open the screen on existing logs.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use super::args::{self, Check, Display, Judging, Logs, Stopping};
use super::inspect::{self, Finished};
use super::settings::{Armer, File};
use super::{guard, open_live, print, refuse_unreadable};
use crate::monitor::Needs;
use crate::process::Signals;
use crate::ui::{self, App, Exit, Replay};

const HUNG_UP: u8 = 129;
/// The guard commands of a larger sweep would fill the terminal.
const MOST_COMMANDS: usize = 10;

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
    let signals = Signals::listen(monitor.bell.clone())?;
    monitor.poll();
    refuse_unreadable(&monitor)?;
    let (look, lens) = file.looks(display);
    let mut app = App::new(monitor, look, lens);
    let exit = show(&mut app, &signals)?;
    let unguarded: Vec<_> = app.monitor.shown().filter(|watch| app.protects(watch)).collect();
    if exit != Exit::TerminalGone && !unguarded.is_empty() {
        let commands = match unguarded[..] {
            [first, ..] if unguarded.len() > MOST_COMMANDS => vec![guard::command(first, paths, &app.monitor.settings)],
            _ => unguarded
                .iter()
                .map(|watch| guard::command(watch, std::slice::from_ref(&watch.feed.place.path), &app.monitor.settings))
                .collect(),
        };
        print(
            ["Nothing guards the job now. To go on without a screen:".to_owned()]
                .into_iter()
                .chain(commands.into_iter().map(|command| format!("  {command}"))),
        )?;
    }
    std::mem::forget(app);
    Ok(status(exit))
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
    let mut app = App::new(finished.monitor, look, lens);
    app.replay = Some(Replay::new(args.speed, args.paused, Instant::now()));
    let signals = Signals::listen(app.monitor.bell.clone())?;
    show(&mut app, &signals).map(status)
}
