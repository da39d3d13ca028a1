//! The settings of this copy of the recorder, and the switch that makes it record.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};

use super::once::Once;
use super::{hooks, identity, log, sys};
use crate::limits::{self, PATH_BYTES};
use crate::settings::{Level, Settings};
use crate::text::Text;

struct Stored {
    numbers: Option<Settings<'static>>,
    output: Text<PATH_BYTES>,
    filter: Text<PATH_BYTES>,
}

static STORED: Once<Stored> = Once::new(Stored { numbers: None, output: Text::new(), filter: Text::new() });
static ENABLED: AtomicBool = AtomicBool::new(false);
static AS_TOOL: AtomicBool = AtomicBool::new(false);

/// A variable's value. A setuid or setgid program sees none.
pub fn env(name: &CStr) -> Option<&'static [u8]> {
    if sys::auxiliary(libc::AT_SECURE) != 0 {
        return None;
    }
    // SAFETY: `name` ends with a NUL, as does the result. The C library never frees a value.
    unsafe {
        let value = libc::getenv(name.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value).to_bytes())
    }
}

/// `base` with the environment laid over it. Each wrong value gets a warning.
pub fn settings_from_env<'a>(base: Settings<'a>) -> Settings<'a> {
    settings_from(base, |name| -> Option<&'a [u8]> { env(name) })
}

/// The same, with the variables taken from `lookup`.
pub fn settings_from<'a>(base: Settings<'a>, lookup: impl Fn(&CStr) -> Option<&'a [u8]>) -> Settings<'a> {
    let settings = base.overlaid(&lookup, drop);
    if settings.log > Level::Quiet && !settings.modes.off {
        base.overlaid(&lookup, |wrong| log::say(format_args!("{wrong}")));
    }
    settings
}

/// Fixes the settings to what `choose` gives, unless that has been done, and returns those in force.
pub fn configure<'a>(choose: impl FnOnce() -> Settings<'a>) -> Settings<'static> {
    STORED.get_or_fill(|stored| {
        let chosen = choose();
        for (copy, text) in [(&mut stored.output, chosen.output), (&mut stored.filter, chosen.filter)] {
            copy.truncate(0);
            copy.push(text);
        }
        stored.numbers = Some(Settings {
            modes: chosen.modes.completed(),
            output: b"",
            filter: b"",
            max_size: chosen.max_size,
            keep_last: chosen.keep_last.map(limits::ring_size),
            log: chosen.log,
            os_clock: chosen.os_clock,
        });
    });
    settings()
}

/// The settings in force; the defaults before [`configure`].
pub fn settings() -> Settings<'static> {
    let Some(Stored { numbers: Some(numbers), output, filter }) = STORED.get() else {
        return Settings::DEFAULT;
    };
    Settings { output: output.as_bytes(), filter: filter.as_bytes(), ..*numbers }
}

/// Why this copy records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The settings ask for it.
    Program,
    /// It is the collector, or stands in for it, so `INTEL_LIBITTNOTIFY_LOG_DIR` counts too.
    Tool,
}

/// Makes later annotations record, unless the settings say `off`. No file is made until the first.
/// Call it after [`configure`]; in a shared library it takes the loader's lock.
pub fn enable(role: Role) {
    if settings().modes.off || is_enabled() {
        return;
    }
    // Pinning calls the loader, which a signal handler must not enter a second time.
    let _shield = sys::BlockedSignals::new();
    AS_TOOL.store(role == Role::Tool, Ordering::Relaxed);
    hooks::pin_library();
    identity::origin();
    // Pairs with the acquire in `is_enabled`.
    ENABLED.store(hooks::install(), Ordering::Release);
}

/// Keeps a child that was just forked from starting a trace of its own.
pub fn disable() {
    ENABLED.store(false, Ordering::Release);
}

/// Whether [`enable`] has taken effect.
#[inline]
pub fn is_enabled() -> bool {
    ENABLED.load(Ordering::Acquire)
}

/// The folder that the user asked for, with its placeholders.
pub(super) fn output() -> Option<&'static [u8]> {
    let of_tool = || env(c"INTEL_LIBITTNOTIFY_LOG_DIR").filter(|_| AS_TOOL.load(Ordering::Relaxed));
    Some(settings().output).filter(|path| !path.is_empty()).or_else(of_tool).filter(|path| !path.is_empty())
}
