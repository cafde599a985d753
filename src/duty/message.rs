//! Which events are worth an alert, and what it says to someone with only a phone.

use crate::control::{Event, JobEnd, Notice, Readings};
use crate::monitor::Status;
use crate::{host, text};

/// The alert's name, and the bag that it concerns.
pub fn kind(event: &Event) -> Option<(&'static str, Option<&str>)> {
    Some(match event {
        Event::StopRequested { bag, .. } | Event::StopFromElsewhere { bag, .. } => ("stopped", bag.as_deref()),
        Event::JobEnded(JobEnd::Finished | JobEnd::Interrupted) => ("finished", None),
        Event::JobEnded(JobEnd::Crashed { .. }) => ("crashed", None),
        Event::Stalled(_) => ("stalled", None),
        Event::NotFinite { .. } => ("nan", None),
        Event::Held { bag, .. } => ("held", bag.as_deref()),
        Event::StopFailed(_) => ("held", None),
        Event::StopIgnored { bag, .. } => ("ignored", bag.as_deref()),
        Event::CommandFailed { .. } | Event::SignalFailed { .. } => ("ignored", None),
        Event::Refused(_) | Event::TooManyLogs { .. } | Event::GaveUp(_) | Event::NotAttached(_) => ("unguarded", None),
        _ => return None,
    })
}

/// `job` stands for the log, if the event concerns none.
pub fn notice(watch: Option<Status>, readings: Option<&Readings>, job: &str, event: &Event) -> Option<Notice> {
    let (name, bag) = kind(event)?;
    let job = watch.map_or(job.to_owned(), |watch| text::path(&std::path::absolute(watch.path()).unwrap_or_default()));
    let verdict = watch.and_then(|watch| match bag {
        Some(_) => watch.verdicts().filter(|verdict| verdict.run().name() == bag).last(),
        None => watch.latest(),
    });
    let what = match event {
        // The best and the file's name have their own places, or none.
        Event::StopRequested { bag, reason, among_rivals, at, .. } => {
            let (bag, reason, among_rivals, at) = (bag.clone(), *reason, among_rivals.clone(), at.clone());
            Event::StopRequested { bag, reason, among_rivals, at, best: None, file: None, was_there: false }.to_string()
        }
        _ => event.to_string(),
    };
    let mut lines = vec![format!("{} on {}: {what}", text::keep_path_end(&job, 200), host::name())];
    lines.extend(readings.filter(|_| name == "stalled").and_then(Readings::idleness));
    if let Some((metric, best)) = verdict.and_then(|verdict| verdict.metric().zip(verdict.best())) {
        let newest = verdict.and_then(|verdict| verdict.newest()).map(|newest| format!("; last {}", newest.describe()));
        lines.push(format!("best {metric} {}{}", best.describe(), newest.unwrap_or_default()));
        let weights = verdict.and_then(|verdict| verdict.weights()?.weights_beside(&best));
        lines.push(format!("weights: {}", weights.as_deref().unwrap_or("the log does not say where")));
    }
    let lines: Vec<_> = lines.iter().map(|line| text::printable(line)).collect();
    Some(Notice { event: name, text: lines.join("\n"), job, host: host::name().to_owned() })
}
