//! Starting the recorder, and the state that the three interfaces share.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::{self as recorder, Arena, BlockedSignals, Role, Settings};

/// Memory for what the program creates or registers.
pub static MEMORY: Arena = Arena::new(MAX_MEMORY);
pub const MAX_MEMORY: usize = 256 << 20;

static DETACHED: AtomicBool = AtomicBool::new(false);

/// Tells a copy of the `rangemark` crate that this library is the collector, so that it records directly.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_collector_v1() -> u32 {
    1
}

/// Readies the recorder; false under `RANGEMARK=off`. It makes no file and prints nothing but warnings.
pub fn start() -> bool {
    if !recorder::is_enabled() {
        let _signals = BlockedSignals::new();
        recorder::configure(|| recorder::settings_from_env(Settings::DEFAULT));
        recorder::enable(Role::Tool);
        rangemark_trace::at_exit::arm();
    }
    recorder::is_enabled()
}

pub fn resume() {
    if !DETACHED.load(Relaxed) {
        recorder::resume();
    }
}

/// Pauses, and ignores every later resume that comes through the collector.
pub fn detach() {
    recorder::pause();
    if !DETACHED.swap(true, Relaxed) {
        recorder::note(format_args!("the program called __itt_detach, which stopped recording"));
    }
}

/// A note for the trace that is worth making only once.
pub struct NoteOnce(AtomicBool);

impl NoteOnce {
    pub const fn new() -> Self {
        Self(AtomicBool::new(false))
    }

    pub fn note(&self, text: &str) {
        if !self.0.swap(true, Relaxed) {
            recorder::note(format_args!("{text}"));
        }
    }
}
