//! What keys do.

use std::io::Write;
use std::path::Path;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::app::{Dialog, View};
use super::editor::Editor;
use super::keys::{self, Action, Scope};
use super::picker::Picker;
use super::{App, Exit, Owner, protects};
use crate::chart::{self, SMOOTHING};
use crate::control::{Command, Level};
use crate::monitor::Status;
use crate::process::Trainer;
use crate::report::picture::{self, Kind};
use crate::text;

const LONGEST_FILTER: usize = 100;

impl App {
    pub fn handle(&mut self, event: &Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.press(*key);
                self.try_draft();
            }
            Event::Mouse(mouse) if self.dialog.is_none() => self.point(*mouse),
            Event::Paste(pasted) => {
                self.paste(pasted);
                self.try_draft();
            }
            _ => {}
        }
        self.renew_roster(false);
    }

    /// Only into an entry: pasted text must not be taken for keys.
    fn paste(&mut self, pasted: &str) {
        match (self.selection(), &mut self.dialog) {
            (Some((at, _)), Some(Dialog::Edit(editor))) => editor.paste(pasted, self.job.monitor().status(at)),
            (_, Some(Dialog::Filter)) => {
                text::first_line(pasted).take(LONGEST_FILTER).for_each(|c| self.press(KeyCode::Char(c).into()))
            }
            _ => {}
        }
    }

    pub(super) fn applies(&self, scope: Scope) -> bool {
        match scope {
            Scope::Grid => self.view() == View::Metrics,
            Scope::Table => self.view() == View::Runs,
            Scope::List => self.view() != View::Chart,
            Scope::Replay => self.replay.is_some(),
            Scope::Live => self.replay.is_none(),
            Scope::Anywhere => true,
        }
    }

    fn press(&mut self, key: KeyEvent) {
        (self.flash, self.closes_at) = (None, None);
        match self.dialog.take() {
            Some(dialog) => self.answer(dialog, key),
            None => keys::look_up(key, |scope| self.applies(scope))
                .into_iter()
                .for_each(|(action, way)| self.act(action, way)),
        }
    }

    fn answer(&mut self, dialog: Dialog, key: KeyEvent) {
        let code = match key.code {
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => KeyCode::Null,
            code @ (KeyCode::Char(_) | KeyCode::Left | KeyCode::Right | KeyCode::Backspace)
                if matches!(dialog, Dialog::Edit(_)) =>
            {
                code
            }
            // Ctrl-S must not pass for `s`.
            _ if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) => {
                return self.dialog = Some(dialog);
            }
            code => code,
        };
        let has_trainer = self.has_running_trainer();
        match (dialog, code) {
            (Dialog::Stop, KeyCode::Char('y' | 'Y')) => self.stop(true),
            (Dialog::Stop, KeyCode::Char('A')) => self.stop(false),
            (Dialog::Stop, KeyCode::Char('i')) if self.may_interrupt() => {
                self.stop(false);
                self.job.trainer_mut().into_iter().for_each(Trainer::insist);
            }
            (Dialog::StopMarked, KeyCode::Char('y' | 'Y')) => self.stop_marked(),
            (Dialog::Quit, KeyCode::Char('s')) if has_trainer => {
                self.is_leaving = true;
                self.press_on_leaving();
            }
            (Dialog::Quit, KeyCode::Char('i')) if has_trainer => {
                self.is_leaving = true;
                self.press_on_leaving();
                self.job.trainer_mut().into_iter().for_each(Trainer::insist);
            }
            (Dialog::Quit, KeyCode::Char('l') | KeyCode::Null) if has_trainer => self.exit = Some(Exit::Asked),
            (Dialog::Quit, KeyCode::Char('y' | 'Y') | KeyCode::Null) if !has_trainer => self.exit = Some(Exit::Asked),
            (Dialog::Edit(editor), KeyCode::Enter) => self.commit(editor),
            (Dialog::Metric(picker), KeyCode::Enter) => self.choose_metric(&picker),
            (Dialog::Confirm(proposal), KeyCode::Char('y' | 'Y')) => self.carry_out(*proposal),
            (Dialog::Filter, KeyCode::Esc | KeyCode::Null) => self.filter().clear(),
            (Dialog::Stop | Dialog::StopMarked | Dialog::Quit | Dialog::Confirm(_), _)
            | (_, KeyCode::Esc | KeyCode::Null | KeyCode::Enter) => {}
            (Dialog::Edit(mut editor), _) => {
                self.watch().into_iter().for_each(|watch| editor.press(key, watch));
                self.dialog = Some(Dialog::Edit(editor));
            }
            (Dialog::Metric(mut picker), _) => {
                if let Some((Action::Move, way)) = keys::look_up(key, |scope| scope == Scope::List) {
                    picker.step(way);
                }
                self.dialog = Some(Dialog::Metric(picker));
            }
            (Dialog::Filter, code) => {
                match code {
                    KeyCode::Char(c) if self.filter().len() < LONGEST_FILTER => self.filter().push(c),
                    KeyCode::Backspace => drop(self.filter().pop()),
                    _ => {}
                }
                (self.item, self.dialog) = (0, Some(Dialog::Filter));
                if self.view() == View::Runs {
                    self.selected = (None, None);
                }
            }
        }
    }

    pub fn has_running_trainer(&self) -> bool {
        self.job.trainer().is_some_and(|trainer| trainer.status().is_none())
    }

    /// Whether a stop by hand is offered with a signal. In a folder, that would go to every run that is stopped later.
    pub fn may_interrupt(&self) -> bool {
        let is_unsure = self.watch().is_some_and(|watch| !watch.listening().is_sure());
        self.has_running_trainer() && self.monitor().folders().is_empty() && is_unsure
    }

    fn filter(&mut self) -> &mut String {
        if self.view() == View::Runs { &mut self.run_filter } else { &mut self.metric_filter }
    }

    fn stop(&mut self, only_selected_bag: bool) {
        let Some((at, run)) = self.selection() else { return };
        let is_bag = only_selected_bag
            && self.monitor().status(at).log().runs().get(run).is_some_and(|run| run.name().is_some());
        self.stop_by_hand(at, is_bag.then_some(run));
    }

    /// Stops each run that the trainer's command has going or begins, and insists if it is ignored.
    pub(super) fn press_on_leaving(&mut self) {
        let is_going = |watch: Status| !watch.is_found() || (watch.is_shown() && watch.has_grown() && !watch.is_over());
        let is_due = |watch: Status| is_going(watch) && !watch.is_stop_asked() && watch.stop_failure().is_none();
        let due: Vec<_> =
            self.monitor().statuses().enumerate().filter(|(_, watch)| is_due(*watch)).map(|(at, _)| at).collect();
        due.into_iter().for_each(|at| self.stop_by_hand(at, None));
        if self.monitor().statuses().any(|watch| is_going(watch) && watch.listening().is_deaf()) {
            self.job.trainer_mut().into_iter().for_each(Trainer::insist);
        }
    }

    fn commit(&mut self, editor: Box<Editor>) {
        match (self.selection(), editor.draft()) {
            (Some((at, _)), Ok(policy)) => {
                let work = self.trial.take().and_then(|trial| trial.into_work_on(policy));
                if let Some(((at, run), judge)) = work {
                    self.job.monitor_mut().offer_judge(at, (run, policy.clone(), judge));
                }
                self.propose(at, Command::Edit(policy.clone()), editor.guards())
            }
            _ => self.dialog = Some(Dialog::Edit(editor)),
        }
    }

    fn choose_metric(&mut self, picker: &Picker) {
        let Some((at, _)) = self.selection() else { return };
        self.propose(at, Command::Edit(picker.applied_to(self.monitor().status(at).policy())), picker.guards());
        // Another guard is asked one thing at a time.
        if picker.arms() && self.dialog.is_none() {
            self.propose(at, Command::Arm, &[]);
        }
    }

    fn act(&mut self, action: Action, way: isize) {
        let length = self.replay_length();
        match action {
            Action::Stop
            | Action::Arm
            | Action::CancelStop
            | Action::Edit
            | Action::Metric
            | Action::Reset
            | Action::Trust => self.act_on_rule(action),
            Action::WhatIf => self.toggle(View::WhatIf),
            Action::Metrics => self.toggle(View::Metrics),
            Action::Runs => self.toggle(View::Runs),
            Action::Info => self.toggle(View::Info),
            Action::Machine => self.toggle(View::Machine),
            Action::Help => self.toggle(View::Help),
            Action::Output if self.job.trainer().is_none() => {
                self.say(Level::Note, "the trainer's output is shown under: stopwatch-tui run -- COMMAND")
            }
            Action::Output => self.shows_output = !self.shows_output,
            Action::Back => self.go_back(),
            Action::Quit => self.quit(),
            Action::Switch => self.switch(way),
            Action::Cursor => self.move_cursor(way),
            Action::Pan => self.pan(way as f64 / 4.0),
            Action::Zoom => self.zoom(way, None),
            Action::Unzoom => (self.lens.window, self.cursor) = (None, None),
            Action::LogScale => self.lens.log_y = !self.lens.log_y,
            Action::FullRange => self.lens.full_y = !self.lens.full_y,
            Action::Axis => self.next_axis(),
            Action::Smooth => {
                self.lens.smoothing = self.lens.smoothing.saturating_add_signed(way).min(SMOOTHING.len() - 1)
            }
            Action::SaveSvg => self.save(Kind::Svg, "svg"),
            Action::SavePng => self.save(Kind::Png, "png"),
            Action::Move => self.scroll(way * self.geometry.columns.max(1) as isize),
            Action::MoveAcross => self.scroll(way),
            Action::Page => self.scroll(way * self.geometry.page.max(1) as isize),
            Action::Ends => self.scroll(way * isize::MAX),
            Action::Open => self.open(),
            Action::Filter => self.dialog = matches!(self.view(), View::Metrics | View::Runs).then_some(Dialog::Filter),
            Action::Mark => self.mark(),
            Action::MarkAll => self.mark_all(),
            Action::Against => self.change_setting(way),
            Action::Sort if way < 0 => self.order.1 = !self.order.1,
            Action::Sort => self.change_order(),
            Action::Pause | Action::Step | Action::Seek | Action::SeekEnds | Action::Speed => {
                let Some(replay) = &mut self.replay else { return };
                match action {
                    Action::Pause => replay.toggle(length),
                    Action::Speed => replay.change_speed(way),
                    Action::Seek => replay.seek(way * length.div_ceil(10) as isize, length),
                    _ => {
                        replay.seek(if action == Action::Step { way } else { way * isize::MAX }, length);
                        replay.is_paused = true;
                    }
                }
            }
        }
    }

    fn act_on_rule(&mut self, action: Action) {
        let Some((at, run)) = self.selection() else { return };
        // A table that sorts itself anew must not move another run under an open question.
        self.select((at, run));
        let watch = self.monitor().status(at);
        let verdict = watch.verdict(run);
        let bag = verdict.and_then(|verdict| verdict.run().name()).map(str::to_owned);
        let command = match action {
            Action::Stop if self.view() == View::Runs && !self.marked.is_empty() => {
                if self.marked_to_stop().is_empty() {
                    return self.say(Level::Note, "no marked run in the list is still going; * clears the marks");
                }
                return self.dialog = Some(Dialog::StopMarked);
            }
            Action::Stop => {
                self.selected.1 = self.selected.1.or(bag.map(|_| run));
                return self.dialog = Some(Dialog::Stop);
            }
            Action::Arm if watch.is_armed() || watch.living_guards().any(|guard| guard.is_armed()) => Command::Disarm,
            Action::Arm | Action::Metric
                if action == Action::Metric || verdict.is_some_and(|verdict| verdict.question().is_some()) =>
            {
                let Some(picker) = verdict.and_then(|verdict| Picker::new(watch, &verdict, action == Action::Arm))
                else {
                    return self.say(Level::Note, "the log has no series to choose from yet");
                };
                return self.dialog = Some(Dialog::Metric(Box::new(picker)));
            }
            Action::Arm => Command::Arm,
            Action::CancelStop if watch.standing(verdict.as_ref()).is_none() && watch.stop_failure().is_none() => {
                return self.say(Level::Note, "there is no stop to withdraw");
            }
            Action::CancelStop => {
                self.is_leaving = false;
                Command::Cancel(bag)
            }
            Action::Reset => Command::Reset(run),
            Action::Trust
                if verdict.is_none_or(|verdict| verdict.doubt().is_none() && verdict.readings().next().is_none()) =>
            {
                return self.say(Level::Note, "no evaluation is in doubt");
            }
            Action::Trust => Command::TrustCurve,
            _ => {
                self.dialog = Some(Dialog::Edit(Box::new(Editor::new(watch))));
                return (self.view, self.enlarged) = (Some(View::Chart), Vec::new());
            }
        };
        self.propose(at, command, &[]);
    }

    fn toggle(&mut self, view: View) {
        let current = self.view();
        if current == view {
            return self.close_view();
        }
        if let Some(id) = self.selection().filter(|_| current == View::Runs) {
            self.select(id);
        }
        if matches!(current, View::Chart | View::Runs) {
            self.view_before = Some(current).filter(|_| view != View::Runs);
        }
        (self.view, self.item) = (Some(view), 0);
    }

    fn close_view(&mut self) {
        if let Some(id) = self.selection().filter(|_| self.view() == View::Runs) {
            self.select(id);
        }
        self.view = Some(self.view_before.take().unwrap_or(View::Chart));
    }

    fn go_back(&mut self) {
        match self.view() {
            View::Chart | View::Runs | View::Metrics if self.cursor.is_some() => self.cursor = None,
            View::Runs | View::Metrics if !self.filter().is_empty() => self.filter().clear(),
            View::Chart if !self.enlarged.is_empty() => (self.view, self.enlarged) = (Some(View::Metrics), Vec::new()),
            View::Runs if self.against.is_some() => self.against = None,
            View::Chart if self.is_sweep() => self.view = Some(View::Runs),
            View::Runs if self.is_sweep() => {}
            _ => self.close_view(),
        }
    }

    fn quit(&mut self) {
        let is_at_stake = self.has_running_trainer() || self.guards_folders() || self.monitor().shown().any(protects);
        if is_at_stake && self.owner == Owner::User {
            self.dialog = Some(Dialog::Quit);
        } else {
            self.exit = Some(Exit::Asked);
        }
    }

    fn switch(&mut self, way: isize) {
        let (mut runs, selection) = (self.roster().rows().to_vec(), self.selection());
        if self.view() != View::Runs {
            runs.sort_unstable();
        }
        let at = runs.iter().position(|&id| Some(id) == selection).unwrap_or(0);
        if !runs.is_empty() {
            self.select(runs[(at as isize + way).rem_euclid(runs.len() as isize) as usize]);
        }
    }

    pub(super) fn scroll(&mut self, by: isize) {
        if self.view() != View::Runs {
            return self.item = self.item.saturating_add_signed(by).min(self.geometry.items.saturating_sub(1));
        }
        let (runs, (_, at)) = (self.roster().rows(), self.page(1));
        if let Some(&id) = runs.get(at.saturating_add_signed(by)).or(runs.last()) {
            self.select(id);
        }
    }

    fn open(&mut self) {
        if self.view() == View::Metrics
            && let Some(verdict) = self.verdict()
        {
            let panel = chart::panels(&verdict, &self.metric_filter).into_iter().nth(self.item);
            self.enlarged = panel
                .into_iter()
                .flat_map(|panel| panel.series)
                .map(|id| verdict.catalog().name(id).to_owned())
                .collect();
        }
        self.view_before = None;
        self.close_view();
    }

    /// Saves the chart on show in the working directory, under a name that is free.
    fn save(&mut self, kind: Kind, extension: &str) {
        let title = self.watch().filter(|_| self.view() != View::Runs).map_or("runs".to_owned(), |watch| watch.name());
        let stem = Path::new(&title)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(|c: char| !c.is_alphanumeric(), "-");
        let mut names = (1..).map(|number| format!("stopwatch-{stem}-{number}.{extension}"));
        let name = names.find(|name| Path::new(name).symlink_metadata().is_err()).unwrap_or_default();
        let saved = picture::render(kind, &title, &self.subject(), &self.lens)
            .and_then(|bytes| Ok(std::fs::File::create_new(&name)?.write_all(&bytes)?));
        match saved {
            Ok(()) => self.say(Level::Note, format!("saved {name}")),
            Err(error) => {
                self.say(Level::Warning, format!("cannot write {name}: {error}; use stopwatch-tui plot -o PATH"))
            }
        }
    }
}
