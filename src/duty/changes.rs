//! Does to the watches what an edit asks, or what an earlier guard was asked.

use std::path::Path;

use crate::control::{self, Change, Command, Edit, Event, Policy, Power, Record, Writer};
use crate::monitor::{self, Monitor, Status};
use crate::text;

/// The numbers of the watches at or below a path.
fn within(monitor: &Monitor, path: &Path) -> Vec<usize> {
    monitor.statuses().enumerate().filter(|(_, watch)| watch.path().starts_with(path)).map(|(at, _)| at).collect()
}

/// Whether it is a folder or a database, in which later logs may turn up.
fn holds_logs(monitor: &Monitor, root: &Path) -> bool {
    root.is_dir() || monitor.folders().iter().any(|folder| folder == root)
}

/// Whether the writer of a file could have written the stop files at or below `path`.
pub fn may_edit(monitor: &Monitor, path: &Path, writer: Writer, written: &Path) -> bool {
    let watches = within(monitor, path).into_iter().map(|at| monitor.status(at)).filter(|watch| watch.is_shown());
    let mut stops = watches.flat_map(|watch| watch.stop_paths(None));
    stops.all(|stop| writer.could_write(&stop, written))
        && (!path.is_dir() || writer.could_write(&control::record_inside(path), written))
}

/// What the changes make of a policy, and of whether it is armed.
fn outcome(changes: &[Change], mut policy: Policy, mut is_armed: bool) -> Result<(Policy, bool), String> {
    let before = policy.overrides.clone();
    for change in changes {
        match change {
            Change::Amend(amendment) => policy = policy.amended(amendment)?,
            Change::Replace { seen: Some(seen), .. } if *seen != policy => {
                return Err(format!("someone has just changed the rule, to {}", policy.describe()));
            }
            Change::Replace { policy: new, .. } => policy = new.clone(),
            Change::Arm if !policy.rule.can_fire() => {
                return Err("the rule has no patience or threshold to arm; give one, such as --patience 5".to_owned());
            }
            Change::Arm => is_armed = true,
            Change::Disarm => is_armed = false,
            Change::Reset(_) | Change::Stop(_) | Change::Withdraw(_) => {}
        }
    }
    // These decide which stop files the trainer is sent.
    (policy.overrides.x, policy.overrides.by) = (before.x, before.by);
    let is_armed = is_armed && policy.rule.can_fire();
    Ok((policy, is_armed))
}

/// All of it or none of it. `record` has the policy for logs that are yet to come.
pub fn apply(
    monitor: &mut Monitor,
    root: &Path,
    edit: &Edit,
    (writer, written): (Writer, &Path),
    record: &mut Record,
) -> Result<(), String> {
    let path = if edit.log.is_empty() { root.to_owned() } else { root.join(&edit.log) };
    let watches = if path.starts_with(root) { within(monitor, &path) } else { Vec::new() };
    if watches.is_empty() && path != root {
        return Err("the guard has found no log there yet".to_owned());
    }
    if !may_edit(monitor, &path, writer, written) {
        return Err("only someone who could write the job's stop file can change its rule".to_owned());
    }
    let plan = |&at: &usize| {
        let watch = monitor.status(at);
        // A run that is over keeps the rule that it ran under.
        if watch.is_found() && watch.path() != path && watch.job_end().is_some_and(|end| !end.is_unfinished()) {
            return None;
        }
        let planned = outcome(&edit.changes, watch.policy().clone(), watch.is_armed());
        Some(planned.and_then(|(policy, is_armed)| {
            let is_news = policy != *watch.policy() || is_armed != watch.is_armed();
            match watch.objection(&policy, is_armed).filter(|_| is_news && watch.is_shown()) {
                Some(why) => Err(format!("{}: {why}", watch.name())),
                None => Ok((at, policy, is_armed)),
            }
        }))
    };
    let plans = watches.iter().filter_map(plan).collect::<Result<Vec<_>, String>>()?;
    let is_folder_wide = path == root && holds_logs(monitor, root);
    if is_folder_wide {
        (record.policy, record.armed) = outcome(&edit.changes, record.policy.clone(), record.armed)?;
        monitor.set_policy_for_later_logs(root, record.policy.clone(), record.armed);
    }
    for (at, policy, is_armed) in plans {
        if !edit.changes.is_empty() {
            monitor.tell(at, Command::Record(Event::EditedFrom(text::keep_end(&edit.host, 64))));
        }
        impose(monitor, at, policy, is_armed, is_folder_wide.then_some(record));
        let commands: Vec<_> = edit.changes.iter().flat_map(|change| commands(monitor.status(at), change)).collect();
        commands.into_iter().try_for_each(|command| monitor.send(at, command)).map_err(|why| why.to_string())?;
    }
    Ok(())
}

/// It lasts for as long as the run does. The next gets what it had before, or what its whole `folder` now has.
fn impose(monitor: &mut Monitor, at: usize, policy: Policy, is_armed: bool, folder: Option<&Record>) {
    let watch = monitor.status(at);
    let (is_edited, was_armed) = (policy != *watch.policy(), watch.is_armed());
    if is_edited || is_armed != was_armed {
        monitor.tell(at, Command::AfterThisRun(folder.map(|record| (record.policy.clone(), record.armed))));
    }
    if is_edited {
        monitor.tell(at, Command::Edit(policy));
    }
    if is_armed != was_armed {
        monitor.tell(at, if is_armed { Command::Arm } else { Command::Disarm });
    }
}

fn commands(watch: Status, change: &Change) -> Vec<Command> {
    let runs = watch.log().runs().iter().enumerate();
    match change {
        Change::Reset(Some(run)) => vec![Command::Reset(*run)],
        Change::Reset(None) => runs.filter(|(_, run)| !run.is_superseded()).map(|(at, _)| Command::Reset(at)).collect(),
        Change::Stop(None) => vec![Command::Stop(None)],
        Change::Stop(Some(bag)) => {
            let named = runs.rev().find(|(_, run)| run.name() == Some(bag));
            named.map(|(at, _)| Command::Stop(Some(at))).into_iter().collect()
        }
        Change::Withdraw(bag) => vec![Command::Withdraw(bag.clone())],
        Change::Amend(_) | Change::Replace { .. } | Change::Arm | Change::Disarm => Vec::new(),
    }
}

/// For each run that is the same and unfinished. A record never arms what its guard's flags do not.
pub fn inherit(monitor: &mut Monitor, root: &Path, old: &Record, record: &mut Record) {
    let heirs = within(monitor, root).into_iter().filter_map(|at| {
        let watch = monitor.status(at);
        let entry = old.logs.get(&monitor::name_in(root, watch.path())?)?;
        let is_same = entry.mark.as_ref().is_none_or(|mark| mark.is_in(watch.log()));
        let is_unfinished = entry.end.map_or(watch.is_unfinished(), |(end, _)| end.is_unfinished());
        (is_same && is_unfinished).then_some((at, entry))
    });
    let heirs: Vec<_> = heirs.collect();
    let is_folder_wide = holds_logs(monitor, root) && !heirs.is_empty() && (old.policy != record.policy || !old.armed);
    if is_folder_wide {
        (record.policy, record.armed) = (old.policy.clone(), old.armed && record.armed);
        monitor.set_policy_for_later_logs(root, record.policy.clone(), record.armed);
        for at in within(monitor, root).into_iter().filter(|at| heirs.iter().all(|(heir, _)| heir != at)) {
            if monitor.status(at).is_unfinished() {
                impose(monitor, at, record.policy.clone(), record.armed, Some(record));
            }
        }
    }
    for (at, entry) in heirs {
        let (watch, policy) = (monitor.status(at), entry.policy.as_ref().unwrap_or(&old.policy));
        let is_armed = watch.is_armed() && entry.power != Power::Off && policy.rule.can_fire();
        if policy != watch.policy() || is_armed != watch.is_armed() || !entry.resets.is_empty() {
            monitor.tell(at, Command::Record(Event::Inherited));
            impose(monitor, at, policy.clone(), is_armed, is_folder_wide.then_some(record));
            monitor.tell(at, Command::SetResets(entry.resets.clone()));
        }
    }
}
