//! String handles.
//!
//! Like a domain, a handle may be a static part's own, so it is known by its text and caches its name in a reserved field.
//!
//! ITT cannot free a handle, and a program may make one for each request. So the handles that the collector makes are of
//! three kinds, by the memory that those before them took:
//!
//! | up to | kept in | lifetime |
//! | --- | --- | --- |
//! | [`MAX_FIRST_BYTES`] | [`FIRST`], which is all that most programs need | the process |
//! | [`MAX_PERMANENT_BYTES`] | [`LATER`] | the process |
//! | no limit | no table: each call makes a new one | until [`RESIDENT_BYTES`] of newer ones have been made |
//!
//! One of the last kind expires long after the task that it was made for. It then reads as zeros, never as another's text.

use std::ffi::c_int;
use std::mem::offset_of;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::limits::{NAME_BYTES, TOO_MANY_NAMES};
use rangemark_recorder::text::prefix;
use rangemark_recorder::{self as recorder, Arena, Count, EventName, Name, guard};
use static_assertions::const_assert_eq;

use super::domains::{IttDomain, domain_name};
use crate::cached_name::CachedName;
use crate::large_set::LargeSet;
use crate::registry::Registry;
use crate::session::MEMORY;
use crate::strings::{CText, WideText, null_name};

const MAX_FIRST_BYTES: usize = 512 << 10;
/// Enough for over 262,144 short handles.
const MAX_PERMANENT_BYTES: usize = 32 << 20;
const RESIDENT_BYTES: usize = 16 << 20;

/// By the hash and the length of the text.
static FIRST: Registry<&StringHandle> = Registry::new();
static LATER: LargeSet<StringHandle> = LargeSet::new();

/// `__itt_string_handle`.
#[repr(C)]
pub struct StringHandle {
    /// Null once the handle has expired.
    text: CText<'static>,
    /// A static part on Windows may have only this.
    wide_text: WideText<'static>,
    reserved: c_int,
    /// The name in the domain that it was last used with.
    name: CachedName,
    next: usize,
}

const_assert_eq!(size_of::<StringHandle>(), 40);
const_assert_eq!(offset_of!(StringHandle, name), 24);

impl StringHandle {
    const fn new(text: CText<'static>) -> Self {
        Self { text, wide_text: WideText::NULL, reserved: 0, name: CachedName::new(), next: 0 }
    }
}

/// PyTorch calls this for every range.
pub extern "C" fn string_handle_create(text: CText<'_>) -> Option<NonNull<StringHandle>> {
    /// It has no text, like a handle that has expired.
    static NO_MEMORY: StringHandle = StringHandle::new(CText::NULL);
    guard(|| {
        // The bytes past the limit let the recorder notice the cut.
        let text = prefix(text.name(), NAME_BYTES + 4);
        let hash = recorder::hash(text);
        match find(text, hash) {
            Some(known) => Some(known.into()),
            None => Some(create(text, hash).unwrap_or(NonNull::from(&NO_MEMORY))),
        }
    })
}

#[inline(always)]
fn find(text: &[u8], hash: u64) -> Option<&'static StringHandle> {
    if let Some(&handle) = FIRST.get([hash, text.len() as u64]) {
        // SAFETY: the handle is permanent, and its key has the length of its text.
        let its_text = unsafe { std::slice::from_raw_parts(handle.text.as_ptr().cast::<u8>(), text.len()) };
        if its_text == text {
            return Some(handle);
        }
    }
    LATER.find(hash, |handle| handle.text.bytes() == Some(text))
}

#[inline(never)]
fn create(text: &[u8], hash: u64) -> Option<NonNull<StringHandle>> {
    static PERMANENT_BYTES: AtomicUsize = AtomicUsize::new(0);
    // Only addresses are used up, enough for some sixty million handles.
    static EXPIRING: Arena = Arena::expiring(4 << 30, RESIDENT_BYTES);
    if PERMANENT_BYTES.load(Relaxed) >= MAX_PERMANENT_BYTES {
        return allocate(&EXPIRING, text);
    }
    let earlier_bytes = PERMANENT_BYTES.fetch_add(2 * size_of::<StringHandle>() + text.len(), Relaxed);
    let handle = allocate(&MEMORY, text)?;
    // SAFETY: the handle is initialised, and this arena never frees it.
    let permanent = unsafe { handle.as_ref() };
    if earlier_bytes < MAX_FIRST_BYTES || !LATER.insert(hash, permanent) {
        FIRST.insert([hash, text.len() as u64], permanent);
    }
    Some(handle)
}

/// The handle and its text lie side by side, so that they expire together.
fn allocate(arena: &Arena, text: &[u8]) -> Option<NonNull<StringHandle>> {
    let handle = arena.allocate(size_of::<StringHandle>() + text.len() + 1)?.cast::<StringHandle>();
    let copy = handle.as_ptr().wrapping_add(1).cast::<u8>();
    // SAFETY: the allocation has room for the text after the handle, and no other thread knows of it.
    unsafe { copy.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
    // SAFETY: the arena's memory is zeroed, so a NUL follows the copy, and it is never unmapped.
    let copy = unsafe { CText::from_ptr(copy.cast()) };
    // SAFETY: the allocation starts with room for a handle, and is aligned for one.
    unsafe { handle.write(StringHandle::new(copy)) };
    Some(handle)
}

/// Each use of a null or expired handle is counted.
pub fn handle_text(handle: Option<&StringHandle>) -> &[u8] {
    let Some(handle) = handle else { return null_name() };
    let Some(text) = handle.text.bytes().or_else(|| converted_text(handle.wide_text)) else {
        recorder::count(Count::TooManyNames);
        return TOO_MANY_NAMES.as_bytes();
    };
    text
}

/// It is kept in a handle of our own.
#[cold]
fn converted_text(wide: WideText<'_>) -> Option<&'static [u8]> {
    if wide.is_null() {
        return None;
    }
    let ours = wide.with_narrow(|text| string_handle_create(text))?;
    // SAFETY: the memory of our handles is never unmapped.
    unsafe { ours.as_ref() }.text.bytes()
}

#[inline(always)]
pub fn cached_event_name(domain: &Name, handle: Option<&StringHandle>) -> Option<&'static Name> {
    handle?.name.get_in(domain)
}

pub fn event_name<'a>(domain: Option<&IttDomain>, handle: Option<&'a StringHandle>) -> EventName<'a> {
    let domain = domain_name(domain);
    if let Some(name) = cached_event_name(domain, handle) {
        return name.into();
    }
    let name = recorder::event_name(domain, handle_text(handle));
    if let Some(handle) = handle {
        // An expired handle caches nothing, so that its next use is counted too.
        if !handle.text.is_null() || !handle.wide_text.is_null() {
            handle.name.remember(name);
        }
    }
    name
}
