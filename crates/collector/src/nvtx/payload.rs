//! From the blobs of the payload extension to a name and arguments.
//!
//! Each entry of a blob's schema becomes an argument. A number, a string or an enumeration keeps its type.
//! An array or a nested schema becomes text, such as `[1, 2]` or `{x: 1, y: 2}`, unless the schema only wraps
//! one entry, as those of NVIDIA's Python package do.

use std::io::{self, Write};

use rangemark_recorder::limits::TEXT_BYTES;
use rangemark_recorder::{self as recorder, Arg, Count, EventName, Name, Value};

use super::handles::{self, Registered};
use super::layout::{self, Field, Role, Schema, Type, Variant, note_undecoded};
use super::number::unsigned;
use super::schema::type_of;
use crate::message::Arguments;

/// Room for the text that is put together for one call.
pub const SCRATCH_BYTES: usize = TEXT_BYTES;
/// The id of a blob that is only there for others to point into.
const REFERENCED: u64 = 1022;

/// `nvtxPayloadData_t`.
#[repr(C)]
pub struct Payload {
    schema: u64,
    size: usize,
    data: *const u8,
}

/// What an event is called.
#[derive(Clone, Copy)]
pub enum Message<'a> {
    None,
    Text(&'a [u8]),
    Registered(&'static Registered),
}

/// Calls `record` with the name and arguments of a mark, push or start.
///
/// # Safety
/// As for [`Decoder::add_payloads`].
pub unsafe fn with_event<T>(
    domain: &'static Name,
    payloads: *const Payload,
    count: usize,
    record: impl FnOnce(EventName<'_>, &[Arg<'_>]) -> T,
) -> T {
    let mut scratch = [0; SCRATCH_BYTES];
    let mut decoder = Decoder::new(domain, Message::None, &mut scratch);
    // SAFETY: the caller's promise.
    unsafe { decoder.add_payloads(payloads, count) };
    let name = decoder.name();
    record(name, decoder.arguments.as_slice())
}

/// Calls `record` with the arguments of a pop or end. The range has its name by then, so a message is one of them.
///
/// # Safety
/// As for [`Decoder::add_payloads`].
pub unsafe fn with_ending<T>(
    domain: &'static Name,
    payloads: *const Payload,
    count: usize,
    record: impl FnOnce(&[Arg<'_>]) -> T,
) -> T {
    let mut scratch = [0; SCRATCH_BYTES];
    let mut decoder = Decoder::new(domain, Message::None, &mut scratch);
    // SAFETY: the caller's promise.
    unsafe { decoder.add_payloads(payloads, count) };
    match decoder.message {
        Message::None => {}
        Message::Text(text) => decoder.arguments.add(recorder::label(b"message"), Value::Text(text)),
        Message::Registered(string) => decoder.arguments.add(recorder::label(b"message"), string.value()),
    }
    record(decoder.arguments.as_slice())
}

/// Gathers what one call says.
///
/// Every [`Field`] in here is from a blob that [`add_payloads`](Self::add_payloads) was given, so the pointers
/// and handles in it are as that function demands.
pub struct Decoder<'a> {
    domain: &'static Name,
    message: Message<'a>,
    pub arguments: Arguments<'a>,
    /// What is left of the room for text.
    scratch: &'a mut [u8],
}

impl<'a> Decoder<'a> {
    pub fn new(domain: &'static Name, message: Message<'a>, scratch: &'a mut [u8]) -> Self {
        Self { domain, message, arguments: Arguments::new(), scratch }
    }

    /// The name in the last message. Its fields become arguments.
    pub fn name(&mut self) -> EventName<'a> {
        match self.message {
            Message::None => recorder::event_name(self.domain, b"(no message)"),
            Message::Text(text) => self.arguments.take_fields(self.domain, text),
            Message::Registered(string) => string.name(self.domain, &mut self.arguments),
        }
    }

    /// The alpha is dropped: programs leave it 0 as often as not.
    pub fn add_color(&mut self, argb: u32) {
        let text = self.print(|out| write!(out, "#{:06x}", argb & 0xFF_FFFF));
        self.arguments.add(recorder::label(b"color"), Value::Text(text));
    }

    /// # Safety
    /// `first` must be null or the first of `count` blobs, each as large as it says. Within them, pointers to
    /// strings and to deep copies must be null or valid, and registered strings must be null or ours.
    pub unsafe fn add_payloads(&mut self, first: *const Payload, count: usize) {
        if first.is_null() {
            return;
        }
        // SAFETY: the caller's promise.
        for payload in unsafe { std::slice::from_raw_parts(first, count) } {
            if payload.size == 0 || payload.data.is_null() || payload.schema == REFERENCED {
                continue;
            }
            // SAFETY: the caller's promise.
            match unsafe { payload.as_field(self.domain) } {
                Some(Field { kind: Type::Struct(schema), bytes, .. }) => {
                    shown_fields(schema, bytes).for_each(|field| self.add(field));
                }
                Some(field) => self.add(field),
                None => note_undecoded(),
            }
        }
    }

    fn add(&mut self, outer: Field<'a>) {
        let field = unwrapped(outer);
        match field.kind {
            Type::Registered if outer.role == Role::Message && !field.is_array => {
                self.message = registered(field.bytes).map_or(self.message, Message::Registered);
            }
            Type::Color if !field.is_array => self.add_color(unsigned(field.bytes) as u32),
            Type::Category if !field.is_array => {
                let category = handles::category(self.domain, unsigned(field.bytes) as u32);
                self.arguments.add(recorder::label(b"category"), category);
            }
            _ => match self.value(field) {
                Value::Text(text) if outer.role == Role::Message => self.message = Message::Text(text),
                value => self.arguments.add(outer.key, value),
            },
        }
    }

    fn value(&mut self, field: Field<'a>) -> Value<'a> {
        // A null pointer gives no bytes.
        let is_single = !field.is_array && !field.bytes.is_empty();
        match field.kind {
            Type::Text { unit: 1 } => Value::Text(until_nul(field.bytes)),
            Type::Number(number, _) if is_single => number.read(field.bytes),
            Type::Registered if is_single => {
                registered(field.bytes).map_or(Value::Text(b""), Registered::value)
            }
            _ => Value::Text(self.print(|out| write_field(out, field))),
        }
    }

    fn print(&mut self, write: impl FnOnce(&mut &mut [u8]) -> io::Result<()>) -> &'a [u8] {
        let room = std::mem::take(&mut self.scratch);
        let mut rest = &mut *room;
        if write(&mut rest).is_err() {
            recorder::count(Count::CutText);
        }
        let unused = rest.len();
        let (text, rest) = room.split_at_mut(room.len() - unused);
        self.scratch = rest;
        text
    }
}

impl Payload {
    /// The whole blob as one field. `None` if its type or its size is unknown.
    ///
    /// # Safety
    /// It must be as large as it says.
    unsafe fn as_field<'a>(&self, domain: &Name) -> Option<Field<'a>> {
        let kind = type_of(domain, self.schema).filter(|kind| !matches!(kind, Type::Opaque { .. }))?;
        let bytes = match kind {
            // SAFETY: with this size, a string ends with a zero.
            Type::Text { .. } if self.size == usize::MAX => unsafe { layout::follow(self.data, kind, None) }?,
            _ if isize::try_from(self.size).is_err() => return None,
            // SAFETY: the caller's promise.
            _ => unsafe { std::slice::from_raw_parts(self.data, self.size) },
        };
        let is_array = kind.size() != Some(bytes.len());
        Some(Field { key: recorder::label(b"payload"), role: Role::Argument, kind, is_array, bytes })
    }
}

fn shown_fields<'a>(schema: &Schema, bytes: &'a [u8]) -> impl Iterator<Item = Field<'a>> + use<'a> {
    // SAFETY: the bytes are from a blob that `add_payloads` was given.
    unsafe { schema.fields(bytes) }.filter(|field| field.role != Role::Hidden)
}

fn registered(handle: &[u8]) -> Option<&'static Registered> {
    // SAFETY: the handle is from a blob that `add_payloads` was given, so it is null or one of ours.
    unsafe { (unsigned(handle) as *const Registered).as_ref() }
}

/// Looks through schemas that show only one entry.
fn unwrapped(field: Field<'_>) -> Field<'_> {
    let Field { kind: Type::Struct(schema), is_array: false, .. } = field else { return field };
    let mut inner = shown_fields(schema, field.bytes);
    match (inner.next(), inner.next()) {
        (Some(only), None) => unwrapped(only),
        _ => field,
    }
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

fn write_field(out: &mut &mut [u8], field: Field<'_>) -> io::Result<()> {
    let field = unwrapped(field);
    let units = field.elements().map(unsigned).take_while(|&unit| unit != 0);
    match field.kind {
        Type::Text { unit: 1 } => out.write_all(until_nul(field.bytes)),
        Type::Text { unit: 2 } => char::decode_utf16(units.map(|unit| unit as u16))
            .try_for_each(|letter| write!(out, "{}", letter.unwrap_or(char::REPLACEMENT_CHARACTER))),
        Type::Text { .. } => units
            .map(|unit| char::from_u32(unit as u32).unwrap_or(char::REPLACEMENT_CHARACTER))
            .try_for_each(|letter| write!(out, "{letter}")),
        _ if field.is_array => write_list(out, "[", "]", field.elements(), |out, bytes| {
            write_field(out, Field { is_array: false, bytes, ..field })
        }),
        _ if field.bytes.is_empty() => Ok(()),
        Type::Struct(schema) => write_list(out, "{", "}", shown_fields(schema, field.bytes), |out, inner| {
            out.write_all(inner.key.text())?;
            out.write_all(b": ")?;
            write_field(out, inner)
        }),
        Type::Number(number, _) => match number.read(field.bytes) {
            Value::Int(number) => write!(out, "{number}"),
            Value::Float(number) => write!(out, "{number:?}"),
            _ => write!(out, "{}", unsigned(field.bytes)),
        },
        Type::Enum(variants, _) => write_variant(out, variants, unsigned(field.bytes)),
        Type::Registered => out.write_all(registered(field.bytes).map_or(b"", Registered::text)),
        Type::Category | Type::Color | Type::Opaque { .. } => write!(out, "{}", unsigned(field.bytes)),
    }
}

fn write_list<T>(
    out: &mut &mut [u8],
    opening: &str,
    closing: &str,
    items: impl Iterator<Item = T>,
    write_item: impl Fn(&mut &mut [u8], T) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(opening.as_bytes())?;
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.write_all(b", ")?;
        }
        write_item(out, item)?;
    }
    out.write_all(closing.as_bytes())
}

/// The variant's name; or the names of the flags, joined by `|`, and any bits that are left as a number.
fn write_variant(out: &mut &mut [u8], variants: &[Variant], value: u64) -> io::Result<()> {
    if let Some(variant) = variants.iter().find(|variant| variant.value == value) {
        return out.write_all(variant.label.text());
    }
    let mut rest = value;
    for flag in variants.iter().filter(|variant| variant.is_flag && variant.value != 0) {
        if rest & flag.value == flag.value {
            rest &= !flag.value;
            out.write_all(flag.label.text())?;
            if rest == 0 {
                return Ok(());
            }
            out.write_all(b"|")?;
        }
    }
    write!(out, "{rest}")
}
