//! From the blobs of the payload extension to a name and arguments.
//!
//! Each entry of a blob's schema becomes an argument, except that an entry marked as the message names the event. A
//! number or a string keeps its type, and anything else becomes text. That text is put together in a buffer on the
//! caller's stack, so decoding needs no heap; what does not fit is cut and counted.

use std::io::{self, Write};

use rangemark_nvtx_sys::payload::{PayloadData, entry_type};
use rangemark_recorder::limits::TEXT_BYTES;
use rangemark_recorder::{self as recorder, Arg, Count, EventName, Name, Value};

use super::display::write_field;
use super::fields::{self, PayloadField, note_undecoded};
use super::handles::{self, RegisteredString};
use super::layout::{ElementType, EntryRole};
use super::number::unsigned;
use super::schema::type_of;
use crate::message::ArgumentList;
use crate::strings::until_nul;

/// Room for the text that is put together for one call.
pub const SCRATCH_BYTES: usize = TEXT_BYTES;

/// A blob that a program passed, and so has filled in as NVTX demands: it is as large as it says, its pointers to
/// strings and to deep copies are null or valid, and its registered strings are null or ours.
#[repr(transparent)]
pub struct PayloadBlob(PayloadData);

impl PayloadBlob {
    /// # Safety
    /// `first` must be null, or the first of `count` blobs that a program passed to the call in progress.
    pub unsafe fn slice<'a>(first: *const Self, count: usize) -> &'a [Self] {
        if first.is_null() {
            return &[];
        }
        // SAFETY: the pointer is not null, so it leads to `count` blobs.
        unsafe { std::slice::from_raw_parts(first, count) }
    }

    fn has_content(&self) -> bool {
        self.0.size != 0 && !self.0.data.is_null() && self.0.schema != entry_type::REFERENCED
    }

    /// A blob that [has content](Self::has_content), as one field. `None` if its type or its size is unknown.
    fn as_field(&self, domain: &Name) -> Option<PayloadField<'_>> {
        let PayloadData { schema, size, data } = self.0;
        let kind = type_of(domain, schema)?;
        let bytes = match kind {
            ElementType::Opaque { .. } => return None,
            ElementType::CodeUnit { .. } if size == usize::MAX => {
                // SAFETY: with this size, a string ends with a zero.
                unsafe { fields::follow(data, kind, None) }?
            }
            _ if isize::try_from(size).is_err() => return None,
            // SAFETY: the data is not null, and a blob is as large as it says.
            _ => unsafe { std::slice::from_raw_parts(data, size) },
        };
        // SAFETY: `kind` is the blob's own type, and the pointers and handles in a blob are null or valid.
        Some(unsafe { PayloadField::new(recorder::label(b"payload"), kind, bytes) })
    }
}

/// What an event is called.
#[derive(Clone, Copy)]
pub enum NvtxMessage<'a> {
    None,
    Text(&'a [u8]),
    Registered(&'static RegisteredString),
}

/// Calls `record` with the name and arguments of a mark, push or start.
pub fn with_event<T>(
    domain: &'static Name,
    blobs: &[PayloadBlob],
    record: impl FnOnce(EventName<'_>, &[Arg<'_>]) -> T,
) -> T {
    let mut scratch = [0; SCRATCH_BYTES];
    let mut decoder = PayloadDecoder::new(domain, NvtxMessage::None, &mut scratch);
    decoder.add_blobs(blobs);
    let name = decoder.name();
    record(name, decoder.arguments.as_slice())
}

/// Calls `record` with the arguments of a pop or end. The range has its name by then, so a message is one of them.
pub fn with_ending<T>(
    domain: &'static Name,
    blobs: &[PayloadBlob],
    record: impl FnOnce(&[Arg<'_>]) -> T,
) -> T {
    let mut scratch = [0; SCRATCH_BYTES];
    let mut decoder = PayloadDecoder::new(domain, NvtxMessage::None, &mut scratch);
    decoder.add_blobs(blobs);
    match decoder.message {
        NvtxMessage::None => {}
        NvtxMessage::Text(text) => decoder.arguments.add(recorder::label(b"message"), Value::Text(text)),
        NvtxMessage::Registered(string) => decoder.arguments.add(recorder::label(b"message"), string.value()),
    }
    record(decoder.arguments.as_slice())
}

/// Gathers the message and the arguments of one call.
pub struct PayloadDecoder<'a> {
    domain: &'static Name,
    message: NvtxMessage<'a>,
    pub arguments: ArgumentList<'a>,
    /// What is left of the room for text.
    scratch: &'a mut [u8],
}

impl<'a> PayloadDecoder<'a> {
    pub fn new(domain: &'static Name, message: NvtxMessage<'a>, scratch: &'a mut [u8]) -> Self {
        Self { domain, message, arguments: ArgumentList::new(), scratch }
    }

    /// The name in the last message. The fields in its text become arguments.
    pub fn name(&mut self) -> EventName<'a> {
        match self.message {
            NvtxMessage::None => recorder::event_name(self.domain, b"(no message)"),
            NvtxMessage::Text(text) => self.arguments.take_fields(self.domain, text),
            NvtxMessage::Registered(string) => string.name(self.domain, &mut self.arguments),
        }
    }

    pub fn add_category(&mut self, category: u32) {
        self.arguments.add(recorder::label(b"category"), handles::category(self.domain, category));
    }

    /// The alpha is dropped: programs leave it 0 as often as not.
    pub fn add_color(&mut self, argb: u32) {
        let text = self.print(|out| write!(out, "#{:06x}", argb & 0xFF_FFFF));
        self.arguments.add(recorder::label(b"color"), Value::Text(text));
    }

    pub fn add_blobs(&mut self, blobs: &'a [PayloadBlob]) {
        for blob in blobs {
            if !blob.has_content() {
                continue;
            }
            match blob.as_field(self.domain) {
                Some(whole) if matches!(whole.kind(), ElementType::Struct(_)) => {
                    for member in whole.members() {
                        self.add_field(member);
                    }
                }
                Some(whole) => self.add_field(whole),
                None => note_undecoded(),
            }
        }
    }

    fn add_field(&mut self, outer: PayloadField<'a>) {
        let is_message = outer.role == EntryRole::Message;
        let field = outer.unwrapped();
        match field.kind() {
            ElementType::RegisteredString if is_message && !field.is_array() => {
                if let Some(string) = field.registered_string() {
                    self.message = NvtxMessage::Registered(string);
                }
            }
            ElementType::Color if !field.is_array() => self.add_color(unsigned(field.bytes()) as u32),
            ElementType::Category if !field.is_array() => self.add_category(unsigned(field.bytes()) as u32),
            _ => match self.value(field) {
                Value::Text(text) if is_message => self.message = NvtxMessage::Text(text),
                value => self.arguments.add(outer.key, value),
            },
        }
    }

    fn value(&mut self, field: PayloadField<'a>) -> Value<'a> {
        if let Some(string) = field.registered_string() {
            return string.value();
        }
        let bytes = field.bytes();
        match field.kind() {
            ElementType::CodeUnit { size: 1 } => Value::Text(until_nul(bytes)),
            // A null pointer gives no bytes.
            ElementType::Number { format, .. } if !field.is_array() && !bytes.is_empty() => {
                format.read(bytes)
            }
            _ => Value::Text(self.print(|out| write_field(out, field))),
        }
    }

    /// Gives what `write` puts at the start of the scratch buffer, which keeps only the rest.
    fn print(&mut self, write: impl FnOnce(&mut &mut [u8]) -> io::Result<()>) -> &'a [u8] {
        let buffer = std::mem::take(&mut self.scratch);
        let mut unwritten = &mut *buffer;
        if write(&mut unwritten).is_err() {
            recorder::count(Count::CutText);
        }
        let unused = unwritten.len();
        let (text, rest) = buffer.split_at_mut(buffer.len() - unused);
        self.scratch = rest;
        text
    }
}
