//! Event attributes: a message in one of three forms, a category, a colour and a payload.

use rangemark_nvtx_sys::event::{COLOR_ARGB, NvtxEventAttributes, message_type, payload_type};
use rangemark_recorder::{self as recorder, Arg, EventName, Name, Value};

use super::handles::RegisteredString;
use super::payload::{NvtxMessage, PayloadBlob, PayloadDecoder, SCRATCH_BYTES};
use crate::message;
use crate::strings::{CText, WideText, null_name};

/// A pointer that a program passed: null, or to attributes that it has filled in as NVTX demands.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct AttributesPointer(*const NvtxEventAttributes);

impl AttributesPointer {
    /// Calls `record` with the name and arguments. A narrow or registered message with nothing beside it is the hot path.
    #[inline(always)]
    pub fn with_event<T>(self, domain: &'static Name, record: impl Fn(EventName<'_>, &[Arg<'_>]) -> T) -> T {
        let Some(attributes) = self.get() else {
            return record(recorder::event_name(domain, null_name()), &[]);
        };
        let is_bare = attributes.category == 0 && attributes.color_type == 0 && attributes.payload_type == 0;
        let message = match attributes.message_type {
            message_type::NARROW => {
                // SAFETY: a narrow message is null or a C string.
                let text = unsafe { CText::from_ptr(attributes.message.cast()) }.name();
                if is_bare {
                    return message::with_parsed(domain, text, record);
                }
                NvtxMessage::Text(text)
            }
            message_type::WIDE => {
                // SAFETY: a wide message is null or ends with a zero.
                let wide = unsafe { WideText::from_ptr(attributes.message.cast()) };
                return wide.with_name(|text| decode(attributes, domain, NvtxMessage::Text(text), &record));
            }
            message_type::REGISTERED => {
                // SAFETY: a registered message is null or one of our handles, which are never freed.
                match unsafe { attributes.message.cast::<RegisteredString>().as_ref() } {
                    Some(string) => match string.cached_name(domain) {
                        Some(name) if is_bare => return record(name.into(), &[]),
                        _ => NvtxMessage::Registered(string),
                    },
                    None => NvtxMessage::Text(null_name()),
                }
            }
            _ => NvtxMessage::None,
        };
        decode(attributes, domain, message, &record)
    }

    /// `None` if the pointer is null, or the struct says that it is shorter than ours.
    #[inline(always)]
    fn get(&self) -> Option<&NvtxEventAttributes> {
        if self.0.is_null() {
            return None;
        }
        // SAFETY: every version of the struct has this field.
        let size = usize::from(unsafe { (*self.0).size });
        // Programs that zero the struct leave its size 0.
        if (1..size_of::<NvtxEventAttributes>()).contains(&size) {
            return None;
        }
        // SAFETY: the struct is whole, and lives until the program's call returns.
        Some(unsafe { &*self.0 })
    }
}

/// The slow path of [`AttributesPointer::with_event`], which is its only caller.
#[inline(never)]
fn decode<T>(
    attributes: &NvtxEventAttributes,
    domain: &'static Name,
    message: NvtxMessage<'_>,
    record: &dyn Fn(EventName<'_>, &[Arg<'_>]) -> T,
) -> T {
    let mut scratch = [0; SCRATCH_BYTES];
    let mut decoder = PayloadDecoder::new(domain, message, &mut scratch);
    if let Some(number) = payload_number(attributes) {
        decoder.arguments.add(recorder::label(b"payload"), number);
    }
    if attributes.category != 0 {
        decoder.add_category(attributes.category);
    }
    if attributes.color_type == COLOR_ARGB {
        decoder.add_color(attributes.color);
    }
    if attributes.payload_type == payload_type::EXTENDED {
        let first = attributes.payload as *const PayloadBlob;
        // SAFETY: with this type, a program's payload is the address of that many blobs.
        decoder.add_blobs(unsafe { PayloadBlob::slice(first, attributes.payload_count as usize) });
    }
    let name = decoder.name();
    record(name, decoder.arguments.as_slice())
}

fn payload_number(attributes: &NvtxEventAttributes) -> Option<Value<'static>> {
    let bits = attributes.payload;
    Some(match attributes.payload_type {
        payload_type::UINT64 => Value::Uint(bits),
        payload_type::INT64 => Value::Int(bits as i64),
        payload_type::DOUBLE => Value::Float(f64::from_bits(bits)),
        payload_type::UINT32 => Value::Uint((bits as u32).into()),
        payload_type::INT32 => Value::Int((bits as i32).into()),
        payload_type::FLOAT => Value::Float(f32::from_bits(bits as u32).into()),
        _ => return None,
    })
}
