//! The calls that take wide text, which only Windows has. Each converts it, and makes the narrow call.
#![allow(non_snake_case)]

use std::ffi::c_int;
use std::ptr::NonNull;

use rangemark_recorder::{Value, guard};

use super::counters::{self, IttCounter};
use super::domains::{self, IttDomain};
use super::ids::IttId;
use super::metadata::MetadataOwner;
use super::string_handles::{self, StringHandle};
use super::values::MetadataType;
use super::{control, markers};
use crate::strings::{CText, WideText};
use crate::sys::WideUnit;

/// Calls `use_text` with a string that ends at `length` or at a zero. A length of 0 or -1 means that it was not given.
///
/// # Safety
/// `text` must be null, or readable that far.
unsafe fn with_counted<T>(text: *const WideUnit, length: isize, use_text: impl FnOnce(CText<'_>) -> T) -> T {
    let max_units = if length > 0 { length as usize } else { usize::MAX };
    // SAFETY: no more than that is read.
    unsafe { WideText::from_ptr(text) }.with_start(max_units, use_text)
}

pub extern "C" fn domain_createW(text: WideText<'_>) -> Option<&'static IttDomain> {
    guard(|| text.with_narrow(|text| domains::domain_create(text)))
}

pub extern "C" fn string_handle_createW(text: WideText<'_>) -> Option<NonNull<StringHandle>> {
    guard(|| text.with_narrow(|text| string_handles::string_handle_create(text)))
}

pub extern "C" fn thread_set_nameW(name: WideText<'_>) {
    guard(|| name.with_narrow(|name| control::thread_set_name(name)));
}

pub unsafe extern "C" fn thr_name_setW(name: *const WideUnit, length: c_int) -> c_int {
    // SAFETY: ITT passes null or a name of that length.
    guard(|| unsafe { with_counted(name, length as isize, |name| control::thread_set_name(name)) });
    0
}

pub unsafe extern "C" fn event_createW(text: *const WideUnit, length: c_int) -> c_int {
    // SAFETY: the converted text is null or ends with a NUL.
    let create = |text: CText<'_>| unsafe { markers::event_create(text.as_ptr(), 0) };
    // SAFETY: ITT passes null or a name of that length.
    guard(|| unsafe { with_counted(text, length as isize, create) })
}

pub extern "C" fn counter_createW(text: WideText<'_>, domain: WideText<'_>) -> Option<&'static IttCounter> {
    guard(|| counter_create_typedW(text, domain, MetadataType::U64))
}

pub extern "C" fn counter_create_typedW(
    text: WideText<'_>,
    domain: WideText<'_>,
    kind: MetadataType,
) -> Option<&'static IttCounter> {
    guard(|| {
        text.with_narrow(|text| {
            domain.with_narrow(|domain| counters::counter_create_typed(text, domain, kind))
        })
    })
}

pub extern "C" fn counter_createW_v3(
    domain: Option<&IttDomain>,
    text: WideText<'_>,
    kind: MetadataType,
) -> Option<&'static IttCounter> {
    guard(|| text.with_narrow(|text| counters::counter_create_v3(domain, text, kind)))
}

pub unsafe extern "C" fn metadata_str_addW(
    domain: Option<&IttDomain>,
    id: IttId,
    key: Option<&StringHandle>,
    text: *const WideUnit,
    length: isize,
) {
    let add = |text: CText<'_>| MetadataOwner::of_id(id).add(domain, key, Value::Text(text.name()));
    // SAFETY: ITT passes null or a text of that length.
    guard(|| unsafe { with_counted(text, length, add) });
}

pub unsafe extern "C" fn metadata_str_add_with_scopeW(
    domain: Option<&IttDomain>,
    scope: c_int,
    key: Option<&StringHandle>,
    text: *const WideUnit,
    length: isize,
) {
    let add = |text: CText<'_>| MetadataOwner::of_scope(scope).add(domain, key, Value::Text(text.name()));
    // SAFETY: ITT passes null or a text of that length.
    guard(|| unsafe { with_counted(text, length, add) });
}
