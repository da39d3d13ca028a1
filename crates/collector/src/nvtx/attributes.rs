//! `nvtxEventAttributes_t`: a message in one of three forms, a category and a payload.

use std::ffi::c_void;
use std::mem::offset_of;
use std::ptr;

use rangemark_recorder::{self as recorder, Arg, Name, Value};
use static_assertions::const_assert_eq;

use crate::session::{NameCell, cell_for, name_bytes, null_name};

#[repr(C)]
pub struct Attributes {
    version: u16,
    size: u16,
    category: u32,
    colour: [u32; 2],
    payload_type: i32,
    reserved: i32,
    payload: u64,
    message_type: i32,
    message: *const c_void,
}

const_assert_eq!(size_of::<Attributes>(), 48);
const_assert_eq!(offset_of!(Attributes, payload), 24);
const_assert_eq!(offset_of!(Attributes, message), 40);

/// Holds the name that the program gave to a category.
pub fn category_cell(domain: &Name, category: u32) -> Option<&'static NameCell> {
    cell_for([ptr::from_ref(domain) as u64, category.into()])
}

/// Calls `record` with the name and arguments.
///
/// # Safety
/// `attributes` must be null, or filled in as NVTX demands; a registered string must be one of ours.
#[inline(always)]
pub unsafe fn with<T>(
    domain: &'static Name,
    attributes: *const Attributes,
    record: impl FnOnce(&'static Name, &[Arg<'_>]) -> T,
) -> T {
    // SAFETY: the caller's promise. Programs that zero the struct leave its size 0; one that says it is
    // shorter than ours is believed.
    let whole =
        unsafe { (!attributes.is_null() && !(1..48).contains(&(*attributes).size)).then(|| &*attributes) };
    let Some(attributes) = whole else { return record(recorder::name(domain, null_name()), &[]) };
    // SAFETY: the caller's promise.
    let name = unsafe { attributes.name(domain) };
    if attributes.category == 0 && attributes.payload_type == 0 {
        return record(name, &[]);
    }
    let category = (attributes.category != 0).then(|| {
        let named = category_cell(domain, attributes.category).and_then(NameCell::get);
        Arg::new(
            recorder::label(b"category"),
            named.map_or(Value::Uint(attributes.category.into()), Value::Name),
        )
    });
    match (attributes.payload().map(|payload| Arg::new(recorder::label(b"payload"), payload)), category) {
        (Some(payload), Some(category)) => record(name, &[payload, category]),
        (payload, category) => record(name, payload.or(category).as_slice()),
    }
}

impl Attributes {
    #[inline(always)]
    unsafe fn name(&self, domain: &'static Name) -> &'static Name {
        // SAFETY: the message is of the type that the struct says.
        unsafe {
            match self.message_type {
                1 => recorder::name(domain, name_bytes(self.message.cast())),
                2 => crate::wide::with_name(self.message.cast(), |text| recorder::name(domain, text)),
                3 => match self.message.cast::<Name>().as_ref() {
                    Some(name) if name.domain().is_some_and(|own| ptr::eq(own, domain)) => name,
                    other => recorder::name(domain, other.map_or_else(null_name, Name::text)),
                },
                _ => recorder::name(domain, b"(no message)"),
            }
        }
    }

    fn payload(&self) -> Option<Value<'static>> {
        let (long, word) = (self.payload, self.payload as u32);
        Some(match self.payload_type {
            1 => Value::Uint(long),
            2 => Value::Int(long as i64),
            3 => Value::Float(f64::from_bits(long)),
            4 => Value::Uint(word.into()),
            5 => Value::Int((word as i32).into()),
            6 => Value::Float(f32::from_bits(word).into()),
            _ => return None,
        })
    }
}
