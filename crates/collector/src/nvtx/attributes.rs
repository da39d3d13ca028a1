//! `nvtxEventAttributes_t`: a message in one of three forms, a category, a colour and a payload.

use std::ffi::c_void;
use std::mem::offset_of;

use rangemark_recorder::{self as recorder, Arg, EventName, Name, Value};
use static_assertions::const_assert_eq;

use super::handles::{self, Registered};
use super::payload::{Decoder, Message, SCRATCH_BYTES};
use crate::session::{name_bytes, null_name};
use crate::{message, wide};

const NARROW: i32 = 1;
const WIDE: i32 = 2;
const REGISTERED: i32 = 3;
const COLOR_ARGB: i32 = 1;
/// The payload is the address of an array of the payload extension's blobs.
const PAYLOAD_EXTENDED: u32 = 0xDFBD_0009;

#[repr(C)]
pub struct Attributes {
    version: u16,
    size: u16,
    category: u32,
    color_type: i32,
    color: u32,
    payload_type: u32,
    /// NVTX's `reserved0`.
    payload_count: u32,
    payload: u64,
    message_type: i32,
    message: *const c_void,
}

const_assert_eq!(size_of::<Attributes>(), 48);
const_assert_eq!(offset_of!(Attributes, payload), 24);
const_assert_eq!(offset_of!(Attributes, message), 40);

/// Calls `record` with the name and arguments.
///
/// # Safety
/// `attributes` must be null, or filled in as NVTX demands; a registered string must be one of ours.
#[inline(always)]
pub unsafe fn with<T>(
    domain: &'static Name,
    attributes: *const Attributes,
    record: impl Fn(EventName<'_>, &[Arg<'_>]) -> T,
) -> T {
    // SAFETY: the caller's promise. Programs that zero the struct leave its size 0; one that says it is
    // shorter than ours is believed.
    let whole =
        unsafe { (!attributes.is_null() && !(1..48).contains(&(*attributes).size)).then(|| &*attributes) };
    let Some(attributes) = whole else { return record(recorder::event_name(domain, null_name()), &[]) };
    let is_bare = attributes.category == 0 && attributes.color_type == 0 && attributes.payload_type == 0;
    let message = match attributes.message_type {
        NARROW => {
            // SAFETY: a narrow message is null or a C string.
            let text = unsafe { name_bytes(attributes.message.cast()) };
            if is_bare {
                return message::with(domain, text, record);
            }
            Message::Text(text)
        }
        WIDE => {
            // SAFETY: the payload is as the caller promised.
            let record = |text: &[u8]| unsafe { attributes.decode(domain, Message::Text(text), &record) };
            // SAFETY: a wide message is null or ends with a zero.
            return unsafe { wide::with_name(attributes.message.cast(), record) };
        }
        // SAFETY: a registered message is null or one of our handles.
        REGISTERED => match unsafe { attributes.message.cast::<Registered>().as_ref() } {
            Some(string) => match string.known_name(domain) {
                Some(name) if is_bare => return record(name.into(), &[]),
                _ => Message::Registered(string),
            },
            None => Message::Text(null_name()),
        },
        _ => Message::None,
    };
    // SAFETY: the payload is as the caller promised.
    unsafe { attributes.decode(domain, message, &record) }
}

impl Attributes {
    /// # Safety
    /// An extended payload must be as [`Decoder::add_payloads`] needs it.
    #[inline(never)]
    unsafe fn decode<T>(
        &self,
        domain: &'static Name,
        message: Message<'_>,
        record: &dyn Fn(EventName<'_>, &[Arg<'_>]) -> T,
    ) -> T {
        let mut scratch = [0; SCRATCH_BYTES];
        let mut decoder = Decoder::new(domain, message, &mut scratch);
        if let Some(number) = self.number() {
            decoder.arguments.add(recorder::label(b"payload"), number);
        }
        if self.category != 0 {
            decoder.arguments.add(recorder::label(b"category"), handles::category(domain, self.category));
        }
        if self.color_type == COLOR_ARGB {
            decoder.add_color(self.color);
        }
        if self.payload_type == PAYLOAD_EXTENDED {
            // SAFETY: the caller's promise.
            unsafe { decoder.add_payloads(self.payload as *const _, self.payload_count as usize) };
        }
        let name = decoder.name();
        record(name, decoder.arguments.as_slice())
    }

    fn number(&self) -> Option<Value<'static>> {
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
