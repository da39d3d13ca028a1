//! Domains and string handles.
//!
//! Those made before the collector was loaded belong to a static part and keep arriving, so a handle is
//! known by its text. What that resolves to is cached in the handle's reserved field, which starts as 0.

use std::ffi::{c_char, c_int};
use std::mem::offset_of;
use std::ptr::{self, null};
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rangemark_recorder::{self as recorder, Name, Source};
use static_assertions::const_assert_eq;

use crate::arena;
use crate::session::{NameCell, name_bytes, optional_bytes};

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

/// The one handle of a name, kept in its first slot.
#[inline(always)]
fn handle_of<T: 'static>(name: &Name, make: impl FnOnce() -> T) -> *const T {
    let slot = &name.slots()[0];
    if slot.load(Acquire) == 0 {
        let made = arena::keep(make()).map_or(null(), ptr::from_ref);
        let _ = slot.compare_exchange(0, made as usize, Release, Relaxed);
    }
    slot.load(Acquire) as *const T
}

pub fn domain_named(text: Option<&[u8]>) -> &'static Name {
    recorder::domain(Source::Itt, text.filter(|text| !text.is_empty()).unwrap_or(b"itt"))
}

pub unsafe extern "C" fn domain_create(text: *const c_char) -> *const Domain {
    // SAFETY: ITT passes null or a C string.
    let name = domain_named(unsafe { optional_bytes(text) });
    handle_of(name, || Domain {
        flags: AtomicI32::new(1),
        text: name.c_ptr(),
        wide_text: 0,
        reserved: 0,
        name: NameCell::new(),
        next: 0,
    })
}

/// PyTorch calls this for every range.
pub unsafe extern "C" fn string_handle_create(text: *const c_char) -> *const StringHandle {
    // SAFETY: ITT passes null or a C string.
    let label = recorder::label(unsafe { name_bytes(text) });
    handle_of(label, || StringHandle {
        text: label.c_ptr(),
        wide_text: 0,
        reserved: 0,
        name: NameCell::new(),
        next: 0,
    })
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
    // SAFETY: a handle's text is null or a C string that lives as long as it does.
    unsafe { name_bytes(handle.map_or(null(), |handle| handle.text)) }
}

/// The handle's name, if it was last used with this domain.
#[inline(always)]
pub fn known_name(domain: &Name, handle: Option<&StringHandle>) -> Option<&'static Name> {
    handle?.name.get().filter(|name| name.domain().is_some_and(|own| ptr::eq(own, domain)))
}

pub fn name(domain: &'static Name, handle: Option<&StringHandle>) -> &'static Name {
    known_name(domain, handle).unwrap_or_else(|| {
        let name = recorder::name(domain, text(handle));
        handle.map_or(name, |handle| handle.name.set(name))
    })
}
