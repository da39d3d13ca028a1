//! Warnings, each of which is given once however often its cause recurs.

use std::fmt;
use std::hash::Hasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rangemark_recorder as recorder;
use rangemark_recorder::text::Text;
use rustc_hash::FxHasher;

const MAX_WARNINGS: usize = 64;

/// The hash of each warning that has been given. A free place holds 0.
struct GivenWarnings([AtomicU64; MAX_WARNINGS]);

impl GivenWarnings {
    const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; MAX_WARNINGS])
    }

    /// Remembers a warning, and tells whether it is new. Once all places are taken, none is.
    fn insert(&self, text: &[u8]) -> bool {
        let mut hasher = FxHasher::default();
        hasher.write(text);
        let hash = hasher.finish() | 1;
        for place in &self.0 {
            match place.compare_exchange(0, hash, Relaxed, Relaxed) {
                Ok(_) => return true,
                Err(taken) if taken == hash => return false,
                Err(_) => {}
            }
        }
        false
    }
}

/// Says something on stderr and in the trace, unless it has been said. It uses no lock and no heap.
#[cold]
pub(crate) fn warn(message: fmt::Arguments<'_>) {
    static GIVEN: GivenWarnings = GivenWarnings::new();
    let mut text = Text::<256>::new();
    text.print(message);
    if GIVEN.insert(text.as_bytes()) {
        recorder::warn(message);
    }
}

#[cold]
pub(crate) fn warn_out_of_memory() {
    warn(format_args!("out of memory: no more Level Zero work is timed"));
}
