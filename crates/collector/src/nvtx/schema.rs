//! Schemas and enumerations: how a program says what the bytes of its payloads mean.
//!
//! Each is copied into a form of our own when it is registered. The constants and the C layouts are those
//! of `nvToolsExtPayload.h`.

use std::ffi::{c_char, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_recorder::text::Text;
use rangemark_recorder::{self as recorder, Name, guard};
use static_assertions::const_assert_eq;

use super::handles::{self, Domain, resolve};
use super::layout::{Entry, Length, MAX_ENTRIES, Place, Role, Schema, Type, Variant};
use super::number::Number;
use crate::registry::Registry;
use crate::session::{MEMORY, optional_bytes};

/// The ids that a program may choose, for schemas, enumerations and counters alike.
const STATIC_IDS: std::ops::Range<u64> = 1 << 24..1 << 32;
/// Schemas within schemas. It bounds the stack that decoding takes.
const MAX_NESTING: u8 = 8;

// Bits of `SchemaAttributes::mask`.
const HAS_STATIC_SIZE: u64 = 1 << 6;
const HAS_ALIGNMENT: u64 = 1 << 7;
const HAS_SCHEMA_ID: u64 = 1 << 8;
const SCHEMA_NEEDS: u64 = 1 << 2 | 1 << 4 | 1 << 5;
// Bits of `EnumAttributes::mask`.
const HAS_ENUM_ID: u64 = 1 << 5;
const ENUM_NEEDS: u64 = 1 << 2 | 1 << 3 | 1 << 4;
// Values of `SchemaAttributes::kind`. The others are unions.
const STATIC: u64 = 1;
const DYNAMIC: u64 = 2;
// Bits of `SchemaEntry::flags`.
const POINTER: u64 = 1 << 1;
const OFFSET: u64 = 1 << 2 | 1 << 3;
const DEEP_COPY: u64 = 1 << 8;
const HIDE: u64 = 1 << 9;
const MESSAGE: u64 = 1 << 10;
const TIMESTAMP: u64 = 2 << 10;

/// `nvtxPayloadSchemaAttr_t`, without its last field. Only the fields in the mask may be read.
#[repr(C)]
pub struct SchemaAttributes {
    mask: u64,
    name: *const c_char,
    kind: u64,
    flags: u64,
    entries: *const SchemaEntry,
    entry_count: usize,
    static_size: usize,
    pack: usize,
    id: u64,
}

/// `nvtxPayloadSchemaEntry_t`.
#[repr(C)]
struct SchemaEntry {
    flags: u64,
    kind: u64,
    name: *const c_char,
    description: *const c_char,
    /// A length, or the index of the entry that has it.
    detail: usize,
    offset: usize,
    semantics: *const Semantics,
    reserved: *const c_void,
}

/// `nvtxSemanticsHeader_t`: the head of each item in a list of further facts.
#[repr(C)]
pub struct Semantics {
    size: u32,
    id: u16,
    version: u16,
    next: *const Semantics,
}

/// `nvtxPayloadEnumAttr_t`, without its last field.
#[repr(C)]
pub struct EnumAttributes {
    mask: u64,
    name: *const c_char,
    entries: *const EnumEntry,
    entry_count: usize,
    size: usize,
    id: u64,
}

/// `nvtxPayloadEnum_t`.
#[repr(C)]
struct EnumEntry {
    name: *const c_char,
    value: u64,
    is_flag: i8,
}

const_assert_eq!(size_of::<SchemaAttributes>(), 72);
const_assert_eq!(size_of::<SchemaEntry>(), 64);
const_assert_eq!(size_of::<EnumEntry>(), 24);

static TYPES: Registry<Type> = Registry::new();

/// The type with this id: one of NVTX's own, or one that the program registered.
pub fn type_of(domain: &Name, id: u64) -> Option<Type> {
    use Number::{BrainFloat, Float, Signed, Unsigned};
    Some(match id {
        1 | 11 => Type::Number(Signed, 1),
        2 | 12 | 25 | 32 => Type::Number(Unsigned, 1),
        3 | 13 => Type::Number(Signed, 2),
        4 | 14 | 26 => Type::Number(Unsigned, 2),
        5 | 15 | 24 => Type::Number(Signed, 4),
        6 | 16 | 27 | 71 | 73 => Type::Number(Unsigned, 4),
        7 | 9 | 17 => Type::Number(Signed, 8),
        8 | 10 | 18 | 22 | 23 | 67 | 70 | 72 | 74 => Type::Number(Unsigned, 8),
        42 => Type::Number(Float, 2),
        19 | 43 | 52 => Type::Number(Float, 4),
        20 | 44 => Type::Number(Float, 8),
        50 => Type::Number(BrainFloat, 2),
        // `long double`, and the 128-bit types.
        21 | 33 | 34 | 45 => Type::Opaque { size: 16, align: 16 },
        68 => Type::Category,
        69 => Type::Color,
        75 | 76 => Type::Text { unit: 1 },
        77 => Type::Text { unit: 2 },
        78 => Type::Text { unit: 4 },
        80 => Type::Registered,
        _ => *TYPES.get(handles::key(domain, id))?,
    })
}

/// The id that the program chose, if it is one that it may choose, or else a fresh one.
pub fn id_for(chosen: u64) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(STATIC_IDS.end);
    if STATIC_IDS.contains(&chosen) { chosen } else { NEXT.fetch_add(1, Relaxed) }
}

/// The clock that a list of semantics names, if it names one.
///
/// # Safety
/// The items must be as large as they say.
pub unsafe fn clock_in(mut item: *const Semantics) -> Option<u64> {
    const TIME: u16 = 2;
    // SAFETY: the list ends with null.
    while let Some(head) = unsafe { item.as_ref() } {
        if head.id == TIME && head.size as usize >= size_of::<Semantics>() + size_of::<u64>() {
            // SAFETY: `nvtxSemanticsTime_t` is the head and then the clock.
            return Some(unsafe { item.add(1).cast::<u64>().read() });
        }
        item = head.next;
    }
    None
}

/// Gives the schema's id, or 0 if it is not valid.
///
/// # Safety
/// The attributes must be filled in as NVTX demands.
pub unsafe extern "C" fn register(domain: Domain, attributes: Option<&SchemaAttributes>) -> u64 {
    guard(|| {
        let domain = resolve(domain);
        let Some(attributes) = attributes else { return 0 };
        if attributes.mask & SCHEMA_NEEDS != SCHEMA_NEEDS || attributes.entries.is_null() {
            return 0;
        }
        // SAFETY: the caller's promise.
        let Some(kind) = (unsafe { attributes.convert(domain) }) else { return 0 };
        keep(domain, if attributes.mask & HAS_SCHEMA_ID != 0 { attributes.id } else { 0 }, kind)
    })
}

/// Gives the enumeration's id, or 0 if it is not valid.
///
/// # Safety
/// The attributes must be filled in as NVTX demands.
pub unsafe extern "C" fn register_enum(domain: Domain, attributes: Option<&EnumAttributes>) -> u64 {
    guard(|| {
        let Some(attributes) = attributes else { return 0 };
        if attributes.mask & ENUM_NEEDS != ENUM_NEEDS || attributes.entries.is_null() {
            return 0;
        }
        if !matches!(attributes.size, 1 | 2 | 4 | 8) {
            return 0;
        }
        // SAFETY: the attributes say how many entries there are.
        let entries = unsafe { std::slice::from_raw_parts(attributes.entries, attributes.entry_count) };
        let variants = entries.iter().map(|entry| Variant {
            // SAFETY: an entry's name is null or a C string.
            label: recorder::label(unsafe { optional_bytes(entry.name) }.unwrap_or_default()),
            value: entry.value & u64::MAX >> (64 - 8 * attributes.size),
            is_flag: entry.is_flag != 0,
        });
        let Some(variants) = MEMORY.keep_all(variants) else { return 0 };
        let chosen = if attributes.mask & HAS_ENUM_ID != 0 { attributes.id } else { 0 };
        keep(resolve(domain), chosen, Type::Enum(variants, attributes.size))
    })
}

fn keep(domain: &Name, chosen: u64, kind: Type) -> u64 {
    let id = id_for(chosen);
    if TYPES.insert(handles::key(domain, id), kind).is_some() { id } else { 0 }
}

impl SchemaAttributes {
    /// # Safety
    /// The entries must be filled in as NVTX demands.
    unsafe fn convert(&self, domain: &Name) -> Option<Type> {
        let pack = if self.mask & HAS_ALIGNMENT != 0 && self.pack > 0 { self.pack } else { usize::MAX };
        // SAFETY: the attributes say how many entries there are.
        let given = unsafe { std::slice::from_raw_parts(self.entries, self.entry_count.min(MAX_ENTRIES)) };
        let convert = |(index, entry): (usize, &SchemaEntry)| {
            // SAFETY: the caller's promise.
            unsafe { entry.convert(domain, index, pack) }
        };
        let entries = MEMORY.keep_all(given.iter().enumerate().map(convert))?;
        let mut schema = Schema::new(entries);
        let is_struct = matches!(self.kind, STATIC | DYNAMIC);
        schema.is_cut = self.entry_count > MAX_ENTRIES;
        // Only all the members of a struct add up to its size.
        if schema.is_cut || !is_struct {
            schema.size = None;
        }
        if self.kind != DYNAMIC && self.mask & HAS_STATIC_SIZE != 0 && self.static_size > 0 {
            schema.size = Some(self.static_size);
        }
        if !is_struct || schema.nesting > MAX_NESTING {
            return Some(Type::Opaque { size: schema.size.unwrap_or(usize::MAX), align: schema.align });
        }
        Some(Type::Struct(MEMORY.keep(schema)?))
    }
}

impl SchemaEntry {
    /// # Safety
    /// Its name must be null or a C string, and its semantics as [`clock_in`] needs them.
    unsafe fn convert(&self, domain: &Name, index: usize, pack: usize) -> Entry {
        let kind = type_of(domain, self.kind).unwrap_or(Type::UNKNOWN);
        let is_text = matches!(kind, Type::Text { .. });
        let array = self.flags >> 4 & 7;
        let length = match array {
            0 if is_text && self.detail == 0 => Length::ZeroTerminated,
            0 if !is_text => Length::Single,
            0 | 1 => Length::Fixed(self.detail),
            2 => Length::ZeroTerminated,
            3 if self.detail < index => Length::InEntry(self.detail),
            _ => Length::Unknown,
        };
        // A string with no length and no flag is a `const char*`.
        let is_pointer = self.flags & POINTER != 0 || (is_text && array == 0 && self.detail == 0);
        let place = if self.flags & OFFSET != 0 {
            Place::Offset
        } else if !is_pointer {
            Place::Inline
        } else if is_text || self.flags & DEEP_COPY != 0 {
            Place::Pointer
        } else {
            Place::Address
        };
        let role = if self.flags & MESSAGE != 0 {
            Role::Message
        } else if self.flags & TIMESTAMP != 0 {
            // SAFETY: the caller's promise.
            Role::Timestamp(unsafe { clock_in(self.semantics) })
        } else if self.flags & HIDE != 0 {
            Role::Hidden
        } else {
            Role::Argument
        };
        let mut unnamed = Text::<32>::new();
        unnamed.push(b"payload");
        if index > 0 {
            unnamed.print(format_args!(" {index}"));
        }
        // SAFETY: the caller's promise.
        let key = recorder::label(unsafe { optional_bytes(self.name) }.unwrap_or(unnamed.as_bytes()));
        let align = if place == Place::Inline { kind.align() } else { align_of::<usize>() }.min(pack);
        let offset = if self.offset > 0 { Some(self.offset) } else { None };
        Entry { key, kind, length, place, role, offset, align }
    }
}
