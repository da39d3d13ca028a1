//! Starting the recorder, and what the three interfaces share.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rangemark_recorder::{self as recorder, Arena, BlockedSignals, Count, EventName, Name, Role, Settings};

/// Memory for what the program creates or registers.
pub static MEMORY: Arena = Arena::new(MAX_MEMORY);
pub const MAX_MEMORY: usize = 256 << 20;

/// Tells a copy of the `rangemark` crate that this library is the collector, so that it records directly.
#[unsafe(no_mangle)]
pub extern "C" fn rangemark_collector_v1() -> u32 {
    1
}

/// Readies the recorder; false under `RANGEMARK=off`. It makes no file and prints nothing but warnings.
pub fn start() -> bool {
    if !recorder::is_enabled() {
        let _shield = BlockedSignals::new();
        recorder::configure(|| recorder::settings_from_env(Settings::DEFAULT));
        recorder::enable(Role::Tool);
        rangemark_trace::at_exit::arm();
    }
    recorder::is_enabled()
}

static DETACHED: AtomicBool = AtomicBool::new(false);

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

/// The bytes of a name. NULL is counted as misuse, and named so.
///
/// # Safety
/// `text` must be null or end with a NUL.
#[inline(always)]
pub unsafe fn name_bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { optional_bytes(text) }.unwrap_or_else(null_name)
}

/// # Safety
/// `text` must be null or end with a NUL.
#[inline(always)]
pub unsafe fn optional_bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}

#[cold]
pub fn null_name() -> &'static [u8] {
    recorder::count(Count::NullName);
    b"(null)"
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

/// A word that is 0 or the address of a name.
#[repr(transparent)]
pub struct NameCell(AtomicUsize);

impl NameCell {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static Name> {
        // SAFETY: only `set` writes here, and names live for good.
        unsafe { (self.0.load(Acquire) as *const Name).as_ref() }
    }

    pub fn set(&self, name: &'static Name) -> &'static Name {
        self.0.store(ptr::from_ref(name) as usize, Release);
        name
    }

    /// Keeps the name if it has an entry in the table.
    pub fn remember<'a>(&self, name: EventName<'a>) -> EventName<'a> {
        if let EventName::Interned(entry) = name {
            self.set(entry);
        }
        name
    }
}
