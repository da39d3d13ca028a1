//! Registers schemas and enumerations: how a program says what the bytes of its payloads mean.
//!
//! Each is copied into the form of `layout`, since the program may free its own after the call. A schema can name
//! only types that were registered before it, so types form no cycles.

use std::ffi::c_long;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_nvtx_sys::payload::{
    EnumAttributes, STATIC_IDS, SchemaAttributes, SchemaEntry, SemanticsHeader, TimeSemantics, entry_flag,
    entry_type, enum_field, schema_field, schema_type,
};
use rangemark_recorder::{self as recorder, Name, guard};

use super::handles::{DomainHandle, domain_name, key_in};
use super::layout::{
    ElementType, EntryLayout, EntryLength, EntryRole, EntryStorage, EnumVariant, MAX_ENTRIES, PayloadSchema,
};
use super::number::NumberFormat::{BrainFloat, Float, Signed, Unsigned};
use crate::registry::Registry;
use crate::session::MEMORY;
use crate::strings::CText;
use crate::sys::{LONG_DOUBLE_BYTES, WideUnit};

/// Schemas within schemas. It bounds the stack that decoding takes.
const MAX_NESTING: u8 = 8;
/// What a call that registers something returns when it cannot.
pub const NO_ID: u64 = 0;

static TYPES: Registry<ElementType> = Registry::new();

/// The type with this id: one of NVTX's own, or one that the program registered.
pub fn type_of(domain: &Name, id: u64) -> Option<ElementType> {
    use entry_type as c;
    let number = |format, size| ElementType::Number { format, size };
    Some(match id {
        c::CHAR | c::INT8 => number(Signed, 1),
        c::UCHAR | c::UINT8 | c::CHAR8 | c::BYTE => number(Unsigned, 1),
        c::SHORT | c::INT16 => number(Signed, 2),
        c::USHORT | c::UINT16 | c::CHAR16 => number(Unsigned, 2),
        c::INT | c::INT32 => number(Signed, 4),
        c::WCHAR => number(Unsigned, size_of::<WideUnit>()),
        c::UINT | c::UINT32 | c::CHAR32 | c::PID_UINT32 | c::TID_UINT32 => number(Unsigned, 4),
        c::LONG => number(Signed, size_of::<c_long>()),
        c::ULONG => number(Unsigned, size_of::<c_long>()),
        c::LONGLONG | c::INT64 => number(Signed, 8),
        c::ULONGLONG | c::UINT64 | c::SIZE | c::ADDRESS => number(Unsigned, 8),
        c::RANGE_ID | c::SCOPE_ID | c::PID_UINT64 | c::TID_UINT64 => number(Unsigned, 8),
        c::FLOAT16 => number(Float, 2),
        c::FLOAT | c::FLOAT32 | c::TF32 => number(Float, 4),
        c::DOUBLE | c::FLOAT64 => number(Float, 8),
        c::BF16 => number(BrainFloat, 2),
        c::LONGDOUBLE => ElementType::Opaque { size: LONG_DOUBLE_BYTES, align: LONG_DOUBLE_BYTES },
        c::INT128 | c::UINT128 | c::FLOAT128 => ElementType::Opaque { size: 16, align: 16 },
        c::CATEGORY => ElementType::Category,
        c::COLOR_ARGB => ElementType::Color,
        c::CSTRING | c::CSTRING_UTF8 => ElementType::CodeUnit { size: 1 },
        c::CSTRING_UTF16 => ElementType::CodeUnit { size: 2 },
        c::CSTRING_UTF32 => ElementType::CodeUnit { size: 4 },
        c::REGISTERED_STRING => ElementType::RegisteredString,
        _ => *TYPES.get(key_in(domain, id))?,
    })
}

/// The id that the program chose, if it is one that it may choose, or else a fresh one.
pub fn assign_id(chosen: u64) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(STATIC_IDS.end);
    if STATIC_IDS.contains(&chosen) { chosen } else { NEXT.fetch_add(1, Relaxed) }
}

/// The clock that a list of semantics names, if it names one.
///
/// # Safety
/// `item` must be null or begin a list whose items are as large as they say.
pub unsafe fn clock_in(mut item: *const SemanticsHeader) -> Option<u64> {
    // SAFETY: `item` is null at the end of the list, and otherwise has at least a header.
    while let Some(header) = unsafe { item.as_ref() } {
        if header.id == TimeSemantics::ID && header.size as usize >= size_of::<TimeSemantics>() {
            // SAFETY: the item has the id and the size of a `TimeSemantics`.
            return Some(unsafe { (*item.cast::<TimeSemantics>()).clock });
        }
        item = header.next;
    }
    None
}

/// `nvtxPayloadSchemaRegister`.
///
/// # Safety
/// The fields in the mask, and the entries, must be filled in as NVTX demands.
pub unsafe extern "C" fn register_schema(domain: DomainHandle, attributes: Option<&SchemaAttributes>) -> u64 {
    const REQUIRED: u64 = schema_field::TYPE | schema_field::ENTRIES | schema_field::NUM_ENTRIES;
    guard(|| {
        let domain = domain_name(domain);
        let Some(attributes) = attributes else { return NO_ID };
        let has = |fields: u64| attributes.mask & fields == fields;
        if !has(REQUIRED) || attributes.entries.is_null() {
            return NO_ID;
        }
        let max_align =
            if has(schema_field::ALIGNMENT) && attributes.pack > 0 { attributes.pack } else { usize::MAX };
        let count = attributes.entry_count.min(MAX_ENTRIES);
        // SAFETY: the mask says that the entries and their count are set, and this takes no more than that.
        let entries = unsafe { std::slice::from_raw_parts(attributes.entries, count) };
        let layouts = entries.iter().enumerate().map(|(index, entry)| {
            // SAFETY: NVTX demands that an entry's name and semantics are null or valid.
            unsafe { entry_layout(domain, entry, index, max_align) }
        });
        let Some(layouts) = MEMORY.keep_all(layouts) else { return NO_ID };
        let Some(kind) = schema_as_type(attributes, layouts) else { return NO_ID };
        register(domain, if has(schema_field::SCHEMA_ID) { attributes.id } else { NO_ID }, kind)
    })
}

/// `nvtxPayloadEnumRegister`.
///
/// # Safety
/// The fields in the mask, and the entries, must be filled in as NVTX demands.
pub unsafe extern "C" fn register_enum(domain: DomainHandle, attributes: Option<&EnumAttributes>) -> u64 {
    const REQUIRED: u64 = enum_field::ENTRIES | enum_field::NUM_ENTRIES | enum_field::SIZE;
    guard(|| {
        let Some(attributes) = attributes else { return NO_ID };
        let has = |fields: u64| attributes.mask & fields == fields;
        if !has(REQUIRED) || attributes.entries.is_null() || !matches!(attributes.size, 1 | 2 | 4 | 8) {
            return NO_ID;
        }
        let size = attributes.size;
        let value_mask = u64::MAX >> (64 - 8 * size);
        // SAFETY: the mask says that the entries and their count are set.
        let entries = unsafe { std::slice::from_raw_parts(attributes.entries, attributes.entry_count) };
        let variants = entries.iter().map(|entry| {
            // SAFETY: an entry's name is null or a C string.
            let name = unsafe { CText::from_ptr(entry.name) };
            let label = recorder::label(name.bytes().unwrap_or_default());
            EnumVariant { label, value: entry.value & value_mask, is_flag: entry.is_flag != 0 }
        });
        let Some(variants) = MEMORY.keep_all(variants) else { return NO_ID };
        let chosen_id = if has(enum_field::SCHEMA_ID) { attributes.id } else { NO_ID };
        register(domain_name(domain), chosen_id, ElementType::Enum { variants, size })
    })
}

fn register(domain: &Name, chosen_id: u64, kind: ElementType) -> u64 {
    let id = assign_id(chosen_id);
    if TYPES.insert(key_in(domain, id), kind).is_some() { id } else { NO_ID }
}

/// A union, or a struct that is nested too deeply, is opaque. `None` if there is no memory.
fn schema_as_type(attributes: &SchemaAttributes, entries: &'static [EntryLayout]) -> Option<ElementType> {
    let mut schema = PayloadSchema::new(entries);
    let is_struct = matches!(attributes.kind, schema_type::STATIC | schema_type::DYNAMIC);
    schema.is_cut = attributes.entry_count > MAX_ENTRIES;
    // Only all the members of a struct add up to its size.
    if schema.is_cut || !is_struct {
        schema.size = None;
    }
    let states_size = attributes.mask & schema_field::STATIC_SIZE != 0 && attributes.static_size > 0;
    if states_size && attributes.kind != schema_type::DYNAMIC {
        schema.size = Some(attributes.static_size);
    }
    if !is_struct || schema.nesting > MAX_NESTING {
        return Some(ElementType::Opaque { size: schema.size.unwrap_or(usize::MAX), align: schema.align });
    }
    Some(ElementType::Struct(MEMORY.keep(schema)?))
}

/// # Safety
/// The entry's name must be null or a C string, and its semantics as [`clock_in`] needs them.
unsafe fn entry_layout(domain: &Name, entry: &SchemaEntry, index: usize, max_align: usize) -> EntryLayout {
    let kind = type_of(domain, entry.kind).unwrap_or(ElementType::UNKNOWN);
    let is_text = matches!(kind, ElementType::CodeUnit { .. });
    let storage = entry_storage(entry, is_text);
    let align = if storage == EntryStorage::Inline { kind.align() } else { align_of::<usize>() };
    let role = if entry.flags & entry_flag::EVENT_MESSAGE != 0 {
        EntryRole::Message
    } else if entry.flags & entry_flag::TIMESTAMP != 0 {
        // SAFETY: the entry's semantics are null or a list of whole items.
        EntryRole::Timestamp { clock: unsafe { clock_in(entry.semantics) } }
    } else if entry.flags & entry_flag::HIDE != 0 {
        EntryRole::Hidden
    } else {
        EntryRole::Argument
    };
    // SAFETY: the entry's name is null or a C string.
    let key = match unsafe { CText::from_ptr(entry.name) }.bytes() {
        Some(name) => recorder::label(name),
        None if index == 0 => recorder::label(b"payload"),
        None => recorder::formatted_label(format_args!("payload {index}")),
    };
    EntryLayout {
        key,
        kind,
        length: entry_length(entry, index, is_text),
        storage,
        role,
        offset: if entry.offset > 0 { Some(entry.offset) } else { None },
        align: align.min(max_align),
    }
}

/// A string needs no flag to be an array: its detail is its length, and 0 means that it ends with a zero.
fn entry_length(entry: &SchemaEntry, index: usize, is_text: bool) -> EntryLength {
    match entry.flags & entry_flag::IS_ARRAY {
        0 if !is_text => EntryLength::Single,
        0 if entry.detail == 0 => EntryLength::ZeroTerminated,
        0 | entry_flag::ARRAY_FIXED_SIZE => EntryLength::Fixed(entry.detail),
        entry_flag::ARRAY_ZERO_TERMINATED => EntryLength::ZeroTerminated,
        entry_flag::ARRAY_LENGTH_INDEX if entry.detail < index => EntryLength::InEntry(entry.detail),
        _ => EntryLength::Unknown,
    }
}

fn entry_storage(entry: &SchemaEntry, is_text: bool) -> EntryStorage {
    let has_any = |flags: u64| entry.flags & flags != 0;
    // A string with no length and no flag is a `const char*`.
    let is_pointer =
        has_any(entry_flag::POINTER) || (is_text && !has_any(entry_flag::IS_ARRAY) && entry.detail == 0);
    if has_any(entry_flag::OFFSET_FROM_BASE | entry_flag::OFFSET_FROM_HERE) {
        EntryStorage::Offset
    } else if !is_pointer {
        EntryStorage::Inline
    } else if is_text || has_any(entry_flag::DEEP_COPY) {
        EntryStorage::Pointer
    } else {
        EntryStorage::Address
    }
}
