//! `stop`: a stop by hand.

use std::time::Instant;

use anyhow::{Result, bail};

use super::args::Stop;
use super::settings::{Armer, File};
use super::{Usage, print};
use crate::monitor::{Level, Monitor, Needs, StopPhase, Watch};
use crate::text;

pub fn stop(file: &File, args: Stop) -> Result<u8> {
    if args.log.as_os_str() == "-" {
        bail!(Usage("stop needs the log's path, to put the stop file beside it".to_owned()));
    }
    let settings = file.settings(args.judging, args.stopping, Armer::Nothing)?.needing(Needs::Verdict);
    super::refuse_log_as_stop_file(std::slice::from_ref(&args.log), &settings)?;
    let mut monitor = Monitor::open(std::slice::from_ref(&args.log), settings)?;
    monitor.read_all();
    let shown: Vec<_> = (0..monitor.watches.len()).filter(|&at| monitor.watches[at].is_shown()).collect();
    let at = match shown[..] {
        [only] => only,
        [] => bail!("{} holds no logs; name the log itself", text::path(&args.log)),
        [first, ..] => bail!(Usage(format!(
            "{} holds {} logs; name one, such as {}",
            text::path(&args.log),
            shown.len(),
            monitor.watches[first].name()
        ))),
    };
    let watch = &mut monitor.watches[at];
    if args.cancel {
        return cancel(watch, args.bag.as_deref());
    }
    if watch.feed.is_missing {
        bail!("{} does not exist; check the path", watch.name());
    }
    let bag = args.bag.as_ref().map(|name| {
        let found = watch.log().runs.iter().rposition(|run| run.name.as_ref() == Some(name));
        found.ok_or_else(|| {
            anyhow::anyhow!("{} has no bag or fold called {name}; stopwatch-tui check lists them", watch.name())
        })
    });
    let bag = bag.transpose()?;
    let had_ended = watch.log().ending.is_some() && watch.stops.standing(None).is_none();
    watch.stop(bag, Instant::now());
    if had_ended {
        watch.journal.add(Level::Note, "the log says that the job has already ended, so there may be nobody to obey");
    }
    if let Some(failure) = watch.stops.failure() {
        bail!("{failure}");
    }
    follow(&mut monitor, at, bag, args.wait && !had_ended, args.timeout.map(|timeout| Instant::now() + timeout))
}

fn cancel(watch: &mut Watch, bag: Option<&str>) -> Result<u8> {
    let bags: Vec<_> = match bag {
        Some(_) => vec![bag],
        None => watch.log().runs.iter().map(|run| run.name.as_deref()).chain([None]).collect(),
    };
    let removed =
        bags.into_iter().try_fold(false, |any, bag| watch.stops.files.remove(bag).map(|removed| any | removed))?;
    print([if removed {
        "stop withdrawn; a watcher that is still armed writes it again at the next miss"
    } else {
        "there was no stop to withdraw"
    }
    .to_owned()])?;
    Ok(0)
}

/// Waits for the `--on-stop` command and, if asked to, for the trainer.
fn follow(monitor: &mut Monitor, at: usize, bag: Option<usize>, waits: bool, deadline: Option<Instant>) -> Result<u8> {
    loop {
        let watch = &mut monitor.watches[at];
        print(watch.journal.take_unread().map(|entry| entry.text.clone()))?;
        let phase = watch.stop_phase(bag.and_then(|bag| watch.verdict(bag)).as_ref()).map(|(phase, _)| phase);
        match phase {
            _ if watch.stops.is_running_command() => {}
            _ if watch.stops.has_failed_command => return Ok(super::FAILURE),
            _ if !waits => return Ok(0),
            Some(StopPhase::Acknowledged) => return Ok(print(["acknowledged".to_owned()]).map(|()| 0)?),
            None => {
                bail!("the stop was withdrawn before the trainer acknowledged it; run stop again if it should stand")
            }
            Some(_) => {}
        }
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            bail!(
                "timed out with no acknowledgement; the stop stands, so check that the trainer polls the file and logs {{\"event\": \"stopped\"}}"
            );
        }
        monitor.wait(deadline);
        monitor.poll();
    }
}
