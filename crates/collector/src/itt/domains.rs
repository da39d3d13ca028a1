//! Domains.
//!
//! Those made before the collector was loaded belong to a static part and keep arriving, so a domain is known by its
//! text and not by its address. The name that the text resolves to is cached in a reserved field, which starts as 0.

use std::ffi::c_int;
use std::mem::offset_of;
use std::sync::atomic::AtomicI32;

use rangemark_recorder::{self as recorder, Count, Lane, Name, Source, guard};
use static_assertions::const_assert_eq;

use crate::cached_name::CachedName;
use crate::registry::Registry;
use crate::strings::{CText, WideText};

/// `__itt_domain`.
#[repr(C)]
pub struct IttDomain {
    /// The program may switch a domain off here; the C macros then drop its calls.
    flags: AtomicI32,
    text: CText<'static>,
    /// A static part on Windows may have only this.
    wide_text: WideText<'static>,
    reserved: c_int,
    name: CachedName,
    next: usize,
}

const_assert_eq!(size_of::<IttDomain>(), 48);
const_assert_eq!(offset_of!(IttDomain, name), 32);

impl IttDomain {
    const fn new(text: CText<'static>) -> Self {
        Self {
            flags: AtomicI32::new(1),
            text,
            wide_text: WideText::NULL,
            reserved: 0,
            name: CachedName::new(),
            next: 0,
        }
    }
}

/// Never null, since older versions of ITT's macros do not test for that.
pub extern "C" fn domain_create(text: CText<'_>) -> Option<&'static IttDomain> {
    static ALL: Registry<IttDomain> = Registry::new();
    static NO_MEMORY: IttDomain = IttDomain::new(CText::new(c"(too many names)"));
    guard(|| {
        let name = domain_called(text);
        let domain =
            ALL.get_or_insert([name.number().into(), 0], || IttDomain::new(CText::new(name.c_str())));
        if domain.is_none() {
            recorder::count(Count::TooManyNames);
        }
        Some(domain.unwrap_or(&NO_MEMORY))
    })
}

/// A null or empty text gives the domain `itt`.
pub fn domain_called(text: CText<'_>) -> &'static Name {
    let text = text.bytes().unwrap_or_default();
    recorder::domain(Source::Itt, if text.is_empty() { b"itt" } else { text })
}

#[inline(always)]
pub fn cached_domain_name(domain: Option<&IttDomain>) -> Option<&'static Name> {
    domain?.name.get()
}

pub fn domain_name(domain: Option<&IttDomain>) -> &'static Name {
    let Some(domain) = domain else { return domain_called(CText::NULL) };
    match domain.name.get() {
        Some(name) => name,
        None => domain.name.set(domain.text.or_wide(domain.wide_text, domain_called)),
    }
}

/// Nested tasks form a stack for each thread and domain.
pub fn lane(domain: Option<&IttDomain>) -> Lane {
    Lane::of(domain_name(domain))
}
