//! Puts off Ctrl-Z while a lock is held. A reader that was suspended with one would make its trainer's writes fail.

#[cfg(unix)]
pub fn put_off<T>(work: impl FnOnce() -> T) -> T {
    use std::sync::atomic::{AtomicBool, Ordering};

    use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, raise, sigaction};

    static IS_ASKED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note(_: std::ffi::c_int) {
        IS_ASKED.store(true, Ordering::Relaxed);
    }
    let noting = SigAction::new(SigHandler::Handler(note), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler only stores to an atomic, and the one that is put back was there before.
    let before = unsafe { sigaction(Signal::SIGTSTP, &noting) };
    let outcome = work();
    if before.is_ok_and(|before| unsafe { sigaction(Signal::SIGTSTP, &before) }.is_ok())
        && IS_ASKED.swap(false, Ordering::Relaxed)
    {
        let _ = raise(Signal::SIGTSTP);
    }
    outcome
}

#[cfg(not(unix))]
pub fn put_off<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[cfg(all(test, unix))]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicBool, Ordering};

    use signal_hook::consts::SIGTSTP;

    #[test]
    fn ctrl_z_comes_after_the_work() {
        let has_come = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(SIGTSTP, has_come.clone()).unwrap();
        let came_early = super::put_off(|| {
            signal_hook::low_level::raise(SIGTSTP).unwrap();
            has_come.load(Ordering::Relaxed)
        });
        assert_eq!((came_early, has_come.load(Ordering::Relaxed)), (false, true));
    }
}
