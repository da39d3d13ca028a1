//! Domains and string handles.
//!
//! Those made before the collector was loaded belong to a static part and keep arriving, so a handle is
//! known by its text. What that resolves to is cached in the handle's reserved field, which starts as 0.
//!
//! ITT cannot free a handle, and a program may make one for each request. So only the first string handles live for
//! good. Later ones expire: each works until [`YOUNG_BYTES`] of newer ones have been made, which is long after the task
//! that it was made for. It then reads as zeros, and never as another's text.

use std::ffi::{CStr, c_char, c_int};
use std::mem::offset_of;
use std::ptr::{self, NonNull, null};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicUsize};

use rangemark_recorder::limits::{NAME_BYTES, TOO_MANY_NAMES};
use rangemark_recorder::text::prefix;
use rangemark_recorder::{self as recorder, Arena, Count, EventName, Name, Source, guard};
use static_assertions::const_assert_eq;

use crate::large_set::LargeSet;
use crate::registry::Registry;
use crate::session::{MEMORY, NameCell, name_bytes, optional_bytes};

/// Memory for the string handles that live for good: over 262,144 short ones.
const LASTING_BYTES: usize = 32 << 20;
/// The part of that for those in [`FIRST`].
const FIRST_BYTES: usize = 512 << 10;
const YOUNG_BYTES: usize = 16 << 20;

/// `__itt_domain`.
#[repr(C)]
pub struct Domain {
    /// The program may switch a domain off here; the C macros then drop its calls.
    flags: AtomicI32,
    text: *const c_char,
    wide_text: usize,
    reserved: c_int,
    name: NameCell,
    next: usize,
}

/// `__itt_string_handle`.
#[repr(C)]
pub struct StringHandle {
    text: *const c_char,
    wide_text: usize,
    reserved: c_int,
    /// The name in the domain that it was last used with.
    name: NameCell,
    next: usize,
}

/// `__itt_id`; all zeros means none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Id(pub [u64; 3]);

impl Id {
    #[inline(always)]
    pub fn is_none(&self) -> bool {
        self.0[0] | self.0[1] | self.0[2] == 0
    }
}

const_assert_eq!(size_of::<Domain>(), 48);
const_assert_eq!(offset_of!(Domain, name), 32);
const_assert_eq!(size_of::<StringHandle>(), 40);
const_assert_eq!(offset_of!(StringHandle, name), 24);

// SAFETY: a handle's text is never written, and the fields that are written are atomic.
unsafe impl Sync for Domain {}
// SAFETY: likewise.
unsafe impl Sync for StringHandle {}

impl Domain {
    const fn new(text: *const c_char) -> Self {
        Self { flags: AtomicI32::new(1), text, wide_text: 0, reserved: 0, name: NameCell::new(), next: 0 }
    }
}

impl StringHandle {
    const fn new(text: *const c_char) -> Self {
        Self { text, wide_text: 0, reserved: 0, name: NameCell::new(), next: 0 }
    }
}

pub fn domain_named(text: Option<&[u8]>) -> &'static Name {
    recorder::domain(Source::Itt, text.filter(|text| !text.is_empty()).unwrap_or(b"itt"))
}

/// Never null, since older versions of ITT's macros do not test for that.
pub unsafe extern "C" fn domain_create(text: *const c_char) -> Option<&'static Domain> {
    static ALL: Registry<Domain> = Registry::new();
    static NO_MEMORY: Domain = Domain::new(c"(too many names)".as_ptr());
    guard(|| {
        // SAFETY: ITT passes null or a C string.
        let name = domain_named(unsafe { optional_bytes(text) });
        let key = [name.number().into(), 0];
        ALL.get_or_insert(key, || Domain::new(name.c_ptr())).or_else(|| {
            recorder::count(Count::TooManyNames);
            Some(&NO_MEMORY)
        })
    })
}

/// Stands for a handle that there was no memory for. It has no text, like one that has expired.
static NO_STRING: StringHandle = StringHandle::new(null());

/// The handles that live for good. Most programs have only the first, and need no memory for the set.
static FIRST: Registry<&StringHandle> = Registry::new();
static LATER: LargeSet<StringHandle> = LargeSet::new();

/// PyTorch calls this for every range.
pub unsafe extern "C" fn string_handle_create(text: *const c_char) -> Option<NonNull<StringHandle>> {
    guard(|| {
        // SAFETY: ITT passes null or a C string. The bytes past the limit let the recorder notice the cut.
        let text = prefix(unsafe { name_bytes(text) }, NAME_BYTES + 4);
        let hash = recorder::hash(text);
        let of_first = FIRST.get([hash, text.len() as u64]).copied().filter(|handle| {
            // SAFETY: the key has the length of the handle's text.
            text == unsafe { std::slice::from_raw_parts(handle.text.cast::<u8>(), text.len()) }
        });
        // SAFETY: the text of a lasting handle is a C string that is never written.
        let has_text = |handle: &StringHandle| unsafe { CStr::from_ptr(handle.text) }.to_bytes() == text;
        let known = of_first.or_else(|| LATER.find(hash, has_text)).map(NonNull::from);
        known.or_else(|| new_handle(text, hash)).or(Some((&NO_STRING).into()))
    })
}

#[inline(never)]
fn new_handle(text: &[u8], hash: u64) -> Option<NonNull<StringHandle>> {
    static SPENT: AtomicUsize = AtomicUsize::new(0);
    // Only addresses are used up, enough for some sixty million handles.
    static EXPIRING: Arena = Arena::expiring(4 << 30, YOUNG_BYTES);
    if SPENT.load(Relaxed) >= LASTING_BYTES {
        return handle_in(&EXPIRING, text);
    }
    let spent = SPENT.fetch_add(2 * size_of::<StringHandle>() + text.len(), Relaxed);
    // SAFETY: the handle is complete, and this arena never frees it.
    let handle = unsafe { handle_in(&MEMORY, text)?.as_ref() };
    if spent < FIRST_BYTES || !LATER.insert(hash, handle) {
        FIRST.insert([hash, text.len() as u64], handle);
    }
    Some(handle.into())
}

/// The handle and its text lie side by side, so that they expire together.
fn handle_in(arena: &Arena, text: &[u8]) -> Option<NonNull<StringHandle>> {
    let handle = arena.allocate(size_of::<StringHandle>() + text.len() + 1)?.cast::<StringHandle>();
    // SAFETY: this thread alone has that much aligned memory, and its last byte is a zero.
    unsafe {
        let copy = handle.add(1).cast::<u8>().as_ptr();
        copy.copy_from_nonoverlapping(text.as_ptr(), text.len());
        handle.write(StringHandle::new(copy.cast()));
    }
    Some(handle)
}

/// The domain's name, if it has been resolved.
#[inline(always)]
pub fn known_domain(domain: Option<&Domain>) -> Option<&'static Name> {
    domain?.name.get()
}

pub fn domain_name(domain: Option<&Domain>) -> &'static Name {
    known_domain(domain).unwrap_or_else(|| {
        // SAFETY: a domain's text is null or a C string.
        let name = domain_named(domain.and_then(|domain| unsafe { optional_bytes(domain.text) }));
        domain.map_or(name, |domain| domain.name.set(name))
    })
}

pub fn text(handle: Option<&StringHandle>) -> &[u8] {
    let text = handle.map_or(null(), |handle| handle.text);
    if handle.is_some() && text.is_null() {
        recorder::count(Count::TooManyNames);
        return TOO_MANY_NAMES.as_bytes();
    }
    // SAFETY: a handle's text is a C string that stays mapped.
    unsafe { name_bytes(text) }
}

/// The handle's name, if it was last used with this domain.
#[inline(always)]
pub fn known_name(domain: &Name, handle: Option<&StringHandle>) -> Option<&'static Name> {
    handle?.name.get().filter(|name| name.domain().is_some_and(|own| ptr::eq(own, domain)))
}

pub fn name<'a>(domain: &'static Name, handle: Option<&'a StringHandle>) -> EventName<'a> {
    if let Some(known) = known_name(domain, handle) {
        return known.into();
    }
    let name = recorder::event_name(domain, text(handle));
    // Each use of a handle with no text is to be counted.
    match handle.filter(|handle| !handle.text.is_null()) {
        Some(handle) => handle.name.remember(name),
        None => name,
    }
}
