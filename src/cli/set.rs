//! `set` and `rule`: change the rule of a job that another process guards, or ask what it is.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::args::Set;
use super::{FAILURE, Usage, complain, print};
use crate::control::{Amendment, Change, Liveness, Policy};
use crate::monitor::{self, Guard, Guards, Monitor, Records, Settings, Shape};
use crate::naming::Overrides;
use crate::rule::RuleOptions;
use crate::source::{Database, LogPath};
use crate::{report, text};

const LOOK_EVERY: Duration = Duration::from_millis(5);

/// Those of a log, or of a folder. Reads no log.
fn guards_of(path: &Path) -> Guards {
    let path = LogPath::file(path.to_owned()).path;
    let shape = if path.is_dir() { Shape::Folder } else { Shape::File };
    Records::default().guards(&monitor::names_of(&path), shape, Instant::now())
}

/// A folder's own guards, and those that the logs in it have to themselves.
fn reachable(path: &Path) -> (Vec<Guard>, Option<String>) {
    let policy = RuleOptions::default().resolve().map(|rule| Policy { rule, overrides: Overrides::default() });
    let open = || Monitor::open(&[path.to_owned()], Settings::new(policy.ok()?)).ok();
    let mut folder = if path.is_dir() || Database::split(path).is_some() { open() } else { None };
    folder.iter_mut().for_each(Monitor::read_databases);
    let (records, now) = (Records::default(), Instant::now());
    let below = folder
        .iter()
        .flat_map(Monitor::statuses)
        // A run that is picked from a database does not stand for the others.
        .filter(|log| !log.is_database() || path.is_dir())
        .map(|log| records.guards(&monitor::names_of(log.path()), log.shape(), now));
    let (mut reachable, mut damage): (Vec<Guard>, _) = (Vec::new(), None);
    for guards in [guards_of(path)].into_iter().chain(below) {
        damage = damage.or(guards.damage().map(ToString::to_string));
        for guard in guards.iter().filter(|guard| guard.liveness() != Liveness::Dead) {
            if !reachable.iter().any(|known| known.covers(guard)) {
                reachable.push(guard.clone());
            }
        }
    }
    (reachable, damage)
}

/// Waits for each guard's answer, and returns it as it is then.
pub fn deliver(guards: &[Guard], changes: &[Change]) -> Vec<Result<Guard, String>> {
    let mut waiting: Vec<_> =
        guards.iter().map(|guard| (guard, guard.deliver(changes.to_vec(), Instant::now()))).collect();
    let mut answers = Vec::new();
    loop {
        waiting.retain_mut(|(guard, delivery)| {
            let answer = delivery.poll(Instant::now());
            let named = |why| format!("{}: {why}", guard.describe());
            answers.extend(answer.clone().map(|answer| answer.map(|()| guard.after(delivery)).map_err(named)));
            answer.is_none()
        });
        if waiting.is_empty() {
            return answers;
        }
        std::thread::sleep(LOOK_EVERY);
    }
}

fn changes(args: &Set) -> Result<Vec<Change>> {
    let metric = args.metric.as_ref().map(|name| text::printable(name.trim()).into_owned());
    let overrides = Overrides { metric, mode: args.mode, trust_curve: args.trust_curve, ..Overrides::default() };
    let amendment = Amendment { rule: args.rule.clone(), overrides };
    // What is wrong with the flags by themselves needs no guard to say so.
    let alone = amendment.rule.resolve().map_err(Usage);
    let rule = match () {
        () if args.replace => {
            Some(Change::Replace { seen: None, policy: Policy { rule: alone?, overrides: amendment.overrides } })
        }
        () if amendment == Amendment::default() => None,
        () if args.rule.rule.is_some() || args.rule.min_delta.is_none() => {
            alone.map(|_| Some(Change::Amend(amendment)))?
        }
        () => Some(Change::Amend(amendment)),
    };
    let others = [(args.arm, Change::Arm), (args.disarm, Change::Disarm), (args.reset, Change::Reset(None))];
    Ok(rule.into_iter().chain(others.into_iter().filter_map(|(is_given, change)| is_given.then_some(change))).collect())
}

pub fn set(args: &Set) -> Result<u8> {
    let (changes, name) = (changes(args)?, text::path(&args.log));
    let (guards, damage) = reachable(&args.log);
    match damage {
        Some(damage) if guards.is_empty() => bail!("{damage}"),
        None if guards.is_empty() => {
            let last = guards_of(&args.log).iter().next().map(|guard| format!(" ({} has gone)", guard.describe()));
            bail!("no guard of {name} is alive{}; start one with stopwatch-tui guard", last.unwrap_or_default())
        }
        _ => {}
    }
    let answers = deliver(&guards, &changes);
    let describe = |guard: &Guard| {
        let power = if guard.would_stop() { "armed" } else { "not armed" };
        format!(
            "{}: {}; {power}{}",
            guard.describe(),
            guard.policy().describe(),
            if args.reset { "; counter reset" } else { "" }
        )
    };
    print(answers.iter().flatten().map(describe))?;
    let failures: Vec<_> = answers.into_iter().filter_map(Result::err).collect();
    failures.iter().for_each(|why| complain(why));
    Ok(if failures.is_empty() { 0 } else { FAILURE })
}

/// For the Python package.
pub fn rule(log: &Path) -> Result<u8> {
    report::json::write_guard(&mut io::stdout().lock(), guards_of(log).iter().find(|guard| guard.is_alive()))?;
    Ok(0)
}
