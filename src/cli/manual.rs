//! `stop`: a stop by hand.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Instant;

use anyhow::{Result, anyhow, bail};

use super::args::Stop;
use super::settings::{Armer, File};
use super::{FAILURE, Usage, print};
use crate::control::{Change, Command, Event};
use crate::monitor::{self, Front, Monitor, Needs, Status, StopPhase};
use crate::text;

pub fn stop(file: &File, args: Stop) -> Result<u8> {
    if args.log.as_os_str() == "-" {
        bail!(Usage("stop needs the log's path, to put the stop file beside it".to_owned()));
    }
    let settings = file.settings(args.judging, args.stopping, Armer::Nothing)?.needing(Needs::Verdict);
    super::refuse_log_as_stop_file(std::slice::from_ref(&args.log), &settings)?;
    let mut monitor = Monitor::open(std::slice::from_ref(&args.log), settings)?;
    monitor.read_all();
    let shown: Vec<_> = monitor.statuses().enumerate().filter(|(_, watch)| watch.is_shown()).collect();
    let (at, watch) = match shown[..] {
        [only] => only,
        [] => bail!("{} holds no logs; name the log itself", text::path(&args.log)),
        [(_, first), ..] => {
            bail!(Usage(format!(
                "{} holds {} logs; name one, such as {}",
                text::path(&args.log),
                shown.len(),
                first.name()
            )))
        }
    };
    if args.cancel {
        return cancel(&mut monitor, at, args.bag);
    }
    if watch.is_missing() {
        bail!("{} does not exist; check the path", watch.name());
    }
    let bag = args.bag.as_deref().map(|name| {
        let found = watch.log().runs().iter().rposition(|run| run.name() == Some(name));
        found
            .ok_or_else(|| anyhow!("{} has no bag or fold called {name}; stopwatch-tui check lists them", watch.name()))
    });
    let bag = bag.transpose()?;
    let had_ended = watch.is_over() && watch.standing(None).is_none();
    let is_passed_on = pass_on(watch, &[Change::Stop(args.bag.clone())]);
    monitor.send(at, Command::Stop(bag))?;
    if let Some(failure) = monitor.status(at).stop_failure().filter(|_| !is_passed_on) {
        bail!("{failure}");
    }
    let deadline = args.timeout.map(|timeout| Instant::now() + timeout);
    let status = monitor::run(&mut Following { monitor, at, bag, waits: args.wait && !had_ended, deadline })?;
    print(had_ended.then(|| "the log says that the job has already ended, so there may be nobody to obey".to_owned()))?;
    Ok(status)
}

/// Tells the guards whose trainers may not heed the usual stop file. Returns whether there were any.
fn pass_on(watch: Status, changes: &[Change]) -> bool {
    let guards: Vec<_> = watch.living_guards().filter(|guard| guard.keeper().stops_its_own_way).cloned().collect();
    let answers = super::set::deliver(&guards, changes);
    answers.iter().filter_map(|answer| answer.as_ref().err()).for_each(|why| super::complain(why));
    answers.iter().any(Result::is_ok)
}

/// With no bag named, every bag's stop goes with the job's.
fn cancel(monitor: &mut Monitor, at: usize, bag: Option<String>) -> Result<u8> {
    let watch = monitor.status(at);
    let names = watch.log().runs().iter().filter_map(|run| run.name()).map(str::to_owned);
    let bags: Vec<_> = if bag.is_some() { vec![bag] } else { names.map(Some).chain([None]).collect() };
    let is_there = |bag: Option<&str>| watch.stop_paths(bag).any(|path| path.exists());
    let (was_there, was_for_all) =
        (bags.iter().any(|bag| is_there(bag.as_deref())), !bags.contains(&None) && is_there(None));
    let was_there = pass_on(watch, &bags.iter().cloned().map(Change::Withdraw).collect::<Vec<_>>()) || was_there;
    bags.into_iter().try_for_each(|bag| monitor.send(at, Command::Cancel(bag)))?;
    let outcome = match () {
        () if was_for_all => {
            "the whole job's stop was withdrawn too, since this bag obeys it; stop the others with --bag"
        }
        () if was_there => {
            "stop withdrawn; a watcher that is still armed writes it again unless the next evaluation is a new best"
        }
        () => "there was no stop to withdraw",
    };
    print([outcome.to_owned()])?;
    Ok(0)
}

/// Waits for the `--on-stop` command and, if asked to, for the trainer.
struct Following {
    monitor: Monitor,
    at: usize,
    bag: Option<usize>,
    waits: bool,
    deadline: Option<Instant>,
}

impl Following {
    fn outcome(&mut self) -> Result<Option<u8>> {
        let events = self.monitor.take_events().into_iter().map(|(_, event)| event);
        print(
            events
                .filter(|event| !matches!(event, Event::Trouble(_) | Event::Guarded { .. } | Event::GuardGone(_)))
                .map(|event| event.to_string()),
        )?;
        let watch = self.monitor.status(self.at);
        match watch.stop_phase(self.bag.and_then(|bag| watch.verdict(bag)).as_ref()) {
            _ if watch.is_running_command() => {}
            _ if watch.has_failed_command() => return Ok(Some(FAILURE)),
            _ if !self.waits => return Ok(Some(0)),
            Some((StopPhase::Ignored, _)) => bail!("the trainer did not heed the stop, and has run to its end"),
            Some((StopPhase::Acknowledged, _)) => return Ok(print(["acknowledged".to_owned()]).map(|()| Some(0))?),
            None => {
                bail!("the stop was withdrawn before the trainer acknowledged it; run stop again if it should stand")
            }
            Some(_) => {}
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            bail!(
                "timed out with no acknowledgement; the stop stands, so check that the trainer polls the file and logs {{\"event\": \"stopped\"}}"
            );
        }
        Ok(None)
    }
}

impl Front for Following {
    type Exit = Result<u8>;

    fn monitor(&mut self) -> &mut Monitor {
        &mut self.monitor
    }

    fn turn(&mut self, _: bool) -> ControlFlow<Result<u8>, Option<Instant>> {
        self.outcome().transpose().map_or(Continue(self.deadline), Break)
    }
}
