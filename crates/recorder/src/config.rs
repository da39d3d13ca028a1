//! The settings of this copy of the recorder, and the switch that makes it record.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rangemark_format::limits::{self, PATH_BYTES};
use rangemark_format::text::Text;

use crate::settings::Settings;
use crate::sync::OnceValue;
use crate::sys;

/// [`Settings`] with copies of their texts. The blank one is all zeros, so it takes no room in the executable.
struct OwnedSettings {
    without_texts: Option<Settings<'static>>,
    output: Text<PATH_BYTES>,
    filter: Text<PATH_BYTES>,
    snapshot: Text<PATH_BYTES>,
}

static SETTINGS: OnceValue<OwnedSettings> = OnceValue::new(OwnedSettings {
    without_texts: None,
    output: Text::new(),
    filter: Text::new(),
    snapshot: Text::new(),
});
static IS_ENABLED: AtomicBool = AtomicBool::new(false);
static IS_TOOL: AtomicBool = AtomicBool::new(false);

/// Why this copy records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The settings ask for it.
    Program,
    /// It is the collector, or stands in for it, so `INTEL_LIBITTNOTIFY_LOG_DIR` counts too.
    Tool,
}

impl OwnedSettings {
    fn copy_from(&mut self, chosen: Settings<'_>) {
        // A child that was forked in the middle of this does it again.
        self.output.truncate(0);
        sys::push_path(&mut self.output, chosen.output);
        self.filter.truncate(0);
        self.filter.push(chosen.filter);
        self.snapshot.truncate(0);
        self.snapshot.push(chosen.snapshot);
        self.without_texts = Some(Settings {
            modes: chosen.modes.completed(),
            output: b"",
            filter: b"",
            snapshot: b"",
            max_size: chosen.max_size,
            keep_last: chosen.keep_last.map(limits::ring_size),
            log: chosen.log,
            os_clock: chosen.os_clock,
            cpu: chosen.cpu,
        });
    }
}

/// Fixes the settings to what `choose` gives, unless that has been done, and returns those in force.
pub fn configure<'a>(choose: impl FnOnce() -> Settings<'a>) -> Settings<'static> {
    SETTINGS.get_or_fill(|owned| owned.copy_from(choose()));
    settings()
}

/// The settings in force; the defaults before [`configure`].
pub fn settings() -> Settings<'static> {
    let Some(OwnedSettings { without_texts: Some(rest), output, filter, snapshot }) = SETTINGS.get() else {
        return Settings::DEFAULT;
    };
    Settings { output: output.as_bytes(), filter: filter.as_bytes(), snapshot: snapshot.as_bytes(), ..*rest }
}

pub(crate) fn set_enabled(role: Role) {
    IS_TOOL.store(role == Role::Tool, Relaxed);
    // Pairs with the load in `is_enabled`, so that whoever records sees all that `enable` prepared.
    IS_ENABLED.store(true, Release);
}

/// Keeps a child that was just forked from starting a trace of its own.
pub fn disable() {
    IS_ENABLED.store(false, Release);
}

/// Whether [`enable`](crate::enable) has taken effect.
#[inline]
pub fn is_enabled() -> bool {
    IS_ENABLED.load(Acquire)
}

/// The folder that the user asked for, with its placeholders. It is empty for the default one.
pub(crate) fn output_template() -> &'static [u8] {
    static OF_ITT: OnceValue<Text<PATH_BYTES>> = OnceValue::new(Text::new());
    let output = settings().output;
    if !output.is_empty() || !IS_TOOL.load(Relaxed) {
        return output;
    }
    let Some(folder) = sys::env(c"INTEL_LIBITTNOTIFY_LOG_DIR") else { return b"" };
    let copy = OF_ITT.get_or_fill(|copy| {
        copy.truncate(0);
        sys::push_path(copy, folder);
    });
    copy.map_or(b"", Text::as_bytes)
}
