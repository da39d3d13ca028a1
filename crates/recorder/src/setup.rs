//! Setting the recorder up: reading the settings, enabling it, and what it does at load, after a fork and at exit.
#![allow(unsafe_code)]

use std::ffi::CStr;

use rangemark_format::header;

use crate::config::{self, Role};
use crate::guard::guard;
use crate::settings::{Level, Settings};
use crate::sync::OnceFlag;
use crate::sys::{self, BlockedSignals, KeepErrno};
use crate::{allocations, attach, identity, log, pause_word, start};

/// `base` with the environment laid over it. Each invalid value gets a warning.
pub fn settings_from_env<'a>(base: Settings<'a>) -> Settings<'a> {
    overlay_and_warn(base, &|name| -> Option<&'a [u8]> { sys::env(name) })
}

/// The same, with the variables taken from `lookup`.
pub fn settings_from<'a>(base: Settings<'a>, lookup: impl Fn(&CStr) -> Option<&'a [u8]>) -> Settings<'a> {
    overlay_and_warn(base, &lookup)
}

fn overlay_and_warn<'a>(base: Settings<'a>, lookup: &dyn Fn(&CStr) -> Option<&'a [u8]>) -> Settings<'a> {
    // Whether to warn is itself a setting, so that takes a second pass.
    let settings = base.overlaid(lookup, drop);
    if settings.log != Level::Quiet && !settings.modes.off {
        base.overlaid(lookup, |invalid| log::print(format_args!("{invalid}")));
    }
    settings
}

/// Makes later annotations record, unless the settings say `off`. No file is made until the first.
/// Call it after [`configure`](crate::configure); in a shared library it takes the loader's lock.
pub fn enable(role: Role) {
    static INSTALLED: OnceFlag = OnceFlag::new();
    if config::settings().modes.off || config::is_enabled() {
        return;
    }
    // Pinning calls the loader, which a signal handler must not enter a second time.
    let _signals = BlockedSignals::new();
    sys::pin_library();
    identity::original_process();
    if let Some(once) = INSTALLED.begin() {
        attach::thread_exit_key();
        if let Err(error) = start::prepare().and_then(|()| sys::follow_forks(in_forked_child)) {
            log::warn(format_args!("cannot record: {error}"));
            return;
        }
        sys::at_exit(at_exit);
        once.complete();
    }
    if INSTALLED.is_done() {
        config::set_enabled(role);
    }
}

sys::run_at_load!(at_load);

// Each of these passes a plain `fn()`, so that they share one copy of the code that catches a panic.
extern "C" fn at_load() {
    guard(note_initial_state as fn());
}

extern "C" fn in_forked_child() {
    guard(forget_parent as fn());
}

extern "C" fn at_exit() {
    guard(note_exit as fn());
}

/// Notes what the program may change later.
fn note_initial_state() {
    let _errno = KeepErrno::new();
    log::first_stderr();
    if sys::env(c"RANGEMARK").is_some() {
        identity::original_process();
        attach::thread_exit_key();
    }
}

fn forget_parent() {
    // SAFETY: this runs only as the handler of a fork, in the child's only thread.
    unsafe { start::reset_in_child() };
    let _errno = KeepErrno::new();
    sys::drop_inherited_lock();
    attach::forget_thread();
    pause_word::set_noted(false);
}

fn note_exit() {
    start::start_if_events_are_uncounted();
    if let Some(process) = start::current_process() {
        attach::flush_thread();
        if allocations::totals().calls > 0 {
            process.file.set_state(header::STATE_COUNTS_ALLOCATIONS);
        }
        process.note_exit();
    }
}

/// The tests of one process share a recorder. A ring so large leaves the name table's limits alone.
#[cfg(test)]
pub(crate) fn enable_for_tests() {
    fn folder() -> std::path::PathBuf {
        std::env::temp_dir().join(format!("rangemark-unit-{}", std::process::id()))
    }
    extern "C" fn remove_folder() {
        let _ = std::fs::remove_dir_all(folder());
    }
    let folder = folder();
    let output = folder.as_os_str().as_encoded_bytes();
    config::configure(|| Settings {
        output,
        keep_last: Some(64 << 20),
        log: Level::Quiet,
        ..Settings::DEFAULT
    });
    enable(Role::Program);
    sys::after_exit_handlers(remove_folder);
}
