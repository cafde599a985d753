//! Which of the processes under a command is the trainer.

use std::path::{Path, PathBuf};

use crate::host::{self, Process};
use crate::naming::is_in;

/// These start the trainer, and most would keep a signal to themselves.
const WRAPPERS: &str = "sh bash dash zsh ksh ash fish csh tcsh env time nohup timeout nice stdbuf sudo make just xargs \
    parallel uv uvx poetry pipenv pdm hatch pixi conda mamba micromamba";
/// These pass a signal on to every rank, which all need it.
const LAUNCHERS: &str = "torchrun pt_elastic torch.distributed.run torch.distributed.launch accelerate deepspeed \
    mpirun mpiexec srun horovodrun";
const BYSTANDERS: &str = "tee cat sleep tail grep sed awk ts watch nvidia-smi tensorboard stopwatch-tui wandb-core";

/// The command that we started, and all below it.
pub struct Family {
    root: u32,
    members: Vec<Process>,
}

/// By its own name, or that of the script or module that Python runs.
fn is_one_of(list: &str, process: &Process) -> bool {
    let base = |word: &String| word.rsplit('/').next().unwrap_or_default().to_owned();
    let mut words = process.arguments.iter().filter(|word| !word.starts_with('-')).map(base);
    let program = words.next().unwrap_or_default();
    let script = words.next().filter(|_| program.starts_with("python"));
    [process.name.clone(), program].into_iter().chain(script).any(|name| is_in(list, &name))
}

impl Family {
    pub fn of(root: u32) -> Self {
        Self::among(root, host::processes())
    }

    /// That of a process which is known to train. The launcher of its ranks stands for it.
    pub fn around(pid: u32, all: &[Process]) -> Self {
        let get = |pid: u32| all.iter().find(|process| process.pid == pid);
        let launcher = get(pid).and_then(|process| get(process.parent?)).filter(|parent| is_one_of(LAUNCHERS, parent));
        Self::among(launcher.map_or(pid, |launcher| launcher.pid), all.to_vec())
    }

    fn among(root: u32, mut others: Vec<Process>) -> Self {
        let mut members: Vec<_> = others.extract_if(.., |process| process.pid == root).collect();
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.pid) {
            members.extend(others.extract_if(.., |process| process.parent == Some(parent)));
            next += 1;
        }
        Self { root, members }
    }

    /// Whether the command is a shell script, and `child` one of the commands that it runs.
    pub fn is_shell(root: u32, child: &Process) -> bool {
        child.pid != root && host::process(root).is_some_and(|root| is_one_of(WRAPPERS, &root))
    }

    /// A shell's child has the shell's name until it has become what it was forked for.
    pub fn is_bystander(pid: u32) -> bool {
        host::process(pid).is_some_and(|process| is_one_of(BYSTANDERS, &process))
    }

    /// Parents come before their children.
    pub fn members(&self) -> &[Process] {
        &self.members
    }

    fn get(&self, pid: u32) -> Option<&Process> {
        self.members.iter().find(|member| member.pid == pid)
    }

    fn children<'a>(&'a self, parent: &'a Process) -> impl Iterator<Item = &'a Process> {
        self.members.iter().filter(|child| child.parent == Some(parent.pid) && !is_one_of(BYSTANDERS, child))
    }

    fn work(&self, process: &Process) -> u64 {
        process.cpu_milliseconds + self.children(process).map(|child| self.work(child)).sum::<u64>()
    }

    /// Each process that may be a trainer, the busiest first.
    pub fn trainers(&self) -> Vec<&Process> {
        let mut trainers = self.get(self.root).map(|root| self.trainers_from(root)).unwrap_or_default();
        trainers.sort_by_key(|trainer| std::cmp::Reverse(self.work(trainer)));
        trainers
    }

    fn trainers_from<'a>(&'a self, process: &'a Process) -> Vec<&'a Process> {
        // A program that only waits for another is a wrapper too. A data loader's workers are not another.
        let is_own_program = |child: &&Process| {
            child.arguments != process.arguments && !is_worker(child) && self.work(child) > 2 * process.cpu_milliseconds
        };
        let below: Vec<_> = match () {
            () if is_one_of(LAUNCHERS, process) => Vec::new(),
            () if is_one_of(WRAPPERS, process) => self.children(process).collect(),
            () => self.children(process).filter(is_own_program).collect(),
        };
        if below.is_empty() {
            vec![process]
        } else {
            below.into_iter().flat_map(|child| self.trainers_from(child)).collect()
        }
    }

    /// The one to signal for a member that is known to train: it, or the launcher of its ranks.
    pub fn head_of(&self, pid: u32) -> Option<&Process> {
        let process = self.get(pid)?;
        let line = std::iter::successors(Some(process), |process| self.get(process.parent?));
        Some(line.filter(|process| is_one_of(LAUNCHERS, process) && process.name != "srun").last().unwrap_or(process))
    }

    /// The member that writes a log, or failing that was told of a place that only it lies in.
    pub fn writer_of(&self, log: &Path, files: &[&Path], folder: Option<&Path>) -> Option<&Process> {
        let real = |path: &Path| path.canonicalize().ok();
        let (files, log): (Vec<_>, _) = (files.iter().filter_map(|file| real(file)).collect(), real(log)?);
        let mut workers =
            self.members.iter().filter(|member| !is_one_of(BYSTANDERS, member) && !is_one_of(WRAPPERS, member));
        let holder = workers.clone().find(|member| written_by(member).iter().any(|file| files.contains(file)));
        let is_own_place = |place: PathBuf| {
            folder.and_then(real).is_some_and(|folder| !folder.starts_with(&place)) && log.starts_with(place)
        };
        let was_told = |member: &&Process| {
            let words = member.arguments.iter().filter_map(|word| real(Path::new(word.rsplit('=').next()?)));
            words.into_iter().any(is_own_place)
        };
        holder.or_else(|| workers.find(was_told))
    }
}

/// The busiest of those that a command has left running in its session.
pub fn left_behind_by(root: u32) -> Option<Process> {
    let left = host::processes()
        .into_iter()
        .filter(|process| process.session == Some(root) && !is_one_of(BYSTANDERS, process));
    left.filter(|process| !is_worker(process)).max_by_key(|process| process.cpu_milliseconds)
}

fn is_worker(process: &Process) -> bool {
    process.arguments.iter().any(|word| word.contains("multiprocessing") || word.contains("loky"))
}

/// Each process that may be a trainer, with each file that it has open for writing, its output included.
pub fn writers_among(all: &[Process]) -> Vec<(u32, PathBuf)> {
    let workers = all.iter().filter(|process| !is_one_of(BYSTANDERS, process) && !is_one_of(WRAPPERS, process));
    workers.flat_map(|process| open_for_writing(process, &[]).into_iter().map(|file| (process.pid, file))).collect()
}

/// The files that a process has open for writing, other than its output.
pub fn written_by(process: &Process) -> Vec<PathBuf> {
    open_for_writing(process, &["0", "1", "2"])
}

/// Only Linux tells.
fn open_for_writing(process: &Process, but_descriptors: &[&str]) -> Vec<PathBuf> {
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", process.pid)).into_iter().flatten().flatten();
    descriptors
        .filter(|descriptor| but_descriptors.iter().all(|&number| descriptor.file_name() != number))
        // A descriptor's link is writable if the file was opened so.
        .filter(|descriptor| descriptor.metadata().is_ok_and(|link| !link.permissions().readonly()))
        .filter_map(|descriptor| descriptor.path().read_link().ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is its parent's place in the list, its CPU time and its command.
    fn family(members: &[(u32, u64, &str)]) -> Family {
        let process = |(&(parent, cpu_milliseconds, command), pid): (&(u32, u64, &str), u32)| {
            let arguments: Vec<_> = command.split(' ').map(str::to_owned).collect();
            let (name, parent) = (arguments[0].clone(), Some(parent));
            Process { pid, started: 0, parent, session: None, name, arguments, cpu_milliseconds, is_suspended: false }
        };
        Family::among(1, members.iter().zip(1..).map(process).collect())
    }

    #[test]
    fn the_trainer_is_found_behind_wrappers_and_above_its_workers() {
        for (members, wanted) in [
            (&[(0, 9, "python train.py"), (1, 900, "python train.py")][..], 1),
            (&[(0, 9, "python train.py"), (1, 900, "python -c multiprocessing.spawn")], 1),
            (&[(0, 0, "bash job.sh"), (1, 0, "python train.py"), (1, 50, "tee out")], 2),
            (&[(0, 0, "bash job.sh"), (1, 5, "python monitor.py"), (1, 500, "python train.py")], 3),
            (&[(0, 0, "sh train.sh"), (1, 0, "sleep 1")], 1),
            (&[(0, 400, "python /opt/bin/conda run"), (1, 0, "bash /tmp/x"), (2, 30, "python train.py")], 3),
            (&[(0, 20, "python launch.py"), (1, 900, "python train.py")], 2),
            (&[(0, 9000, "python train.py"), (1, 900, "python evaluate.py")], 1),
            (&[(0, 0, "bash job.sh"), (1, 9, "python -m torch.distributed.run"), (2, 900, "python train.py")], 2),
        ] {
            assert_eq!(family(members).trainers()[0].pid, wanted, "{members:?}");
        }
    }

    #[test]
    fn one_rank_stands_for_its_launcher() {
        let job = family(&[
            (0, 0, "bash job.sh"),
            (1, 9, "python /bin/torchrun"),
            (2, 9, "python a.py"),
            (1, 9, "python b.py"),
        ]);
        assert_eq!([3, 4].map(|pid| job.head_of(pid).unwrap().pid), [2, 4]);
    }
}
