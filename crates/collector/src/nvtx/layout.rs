//! Our form of a schema: what each entry of a payload is, and the rules for where it lies.
//!
//! Entries follow each other as a C struct's members do, unless they give an offset.

use rangemark_recorder::Name;

use super::number::NumberFormat;

/// Entries of one schema. Further ones are left out.
pub const MAX_ENTRIES: usize = 64;

/// What one element of an entry is. Sizes are in bytes.
#[derive(Clone, Copy)]
pub enum ElementType {
    Number {
        format: NumberFormat,
        size: usize,
    },
    Enum {
        variants: &'static [EnumVariant],
        size: usize,
    },
    /// A code unit of a string.
    CodeUnit {
        size: usize,
    },
    RegisteredString,
    Category,
    Color,
    Struct(&'static PayloadSchema),
    /// What can be passed over but not decoded, such as a union.
    Opaque {
        size: usize,
        align: usize,
    },
}

pub struct EnumVariant {
    pub label: &'static Name,
    pub value: u64,
    pub is_flag: bool,
}

pub struct PayloadSchema {
    pub entries: &'static [EntryLayout],
    /// `None` if it differs between payloads.
    pub size: Option<usize>,
    pub align: usize,
    /// How many schemas lie within each other here; 1 if no entry is a schema.
    pub nesting: u8,
    /// It had more than [`MAX_ENTRIES`].
    pub is_cut: bool,
}

pub struct EntryLayout {
    pub key: &'static Name,
    pub kind: ElementType,
    pub length: EntryLength,
    pub storage: EntryStorage,
    pub role: EntryRole,
    pub offset: Option<usize>,
    pub align: usize,
}

/// How many elements an entry has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryLength {
    Single,
    Fixed(usize),
    ZeroTerminated,
    /// The product of the numbers in the entry with this index, which is an earlier one.
    InEntry(usize),
    Unknown,
}

/// Where an entry's elements are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryStorage {
    Inline,
    /// Behind a pointer that we may follow: to a string, or to what the program asks to have copied.
    Pointer,
    /// Behind any other pointer, which may lead to a GPU's memory. The address is the value.
    Address,
    /// At an offset in the payload, which is not decoded.
    Offset,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EntryRole {
    Argument,
    Hidden,
    /// The event's name.
    Message,
    /// A time, with its clock if the entry names one.
    Timestamp {
        clock: Option<u64>,
    },
}

impl ElementType {
    /// Nothing after it can be found, except by an offset.
    pub const UNKNOWN: Self = Self::Opaque { size: usize::MAX, align: 1 };

    pub fn is_opaque(self) -> bool {
        matches!(self, Self::Opaque { .. })
    }

    /// `None` if it differs between payloads.
    pub fn size(self) -> Option<usize> {
        match self {
            Self::Number { size, .. }
            | Self::Enum { size, .. }
            | Self::CodeUnit { size }
            | Self::Opaque { size, .. } => Some(size),
            Self::RegisteredString => Some(size_of::<usize>()),
            Self::Category | Self::Color => Some(size_of::<u32>()),
            Self::Struct(schema) => schema.size,
        }
    }

    pub fn align(self) -> usize {
        match self {
            Self::Struct(schema) => schema.align,
            Self::Opaque { align, .. } => align,
            _ => self.size().unwrap_or(1),
        }
    }
}

impl PayloadSchema {
    pub fn new(entries: &'static [EntryLayout]) -> Self {
        let mut schema = Self { entries, size: None, align: 1, nesting: 1, is_cut: false };
        let mut end = Some(0);
        for entry in entries {
            end = entry.fixed_end(end);
            schema.align = schema.align.max(entry.align);
            if let ElementType::Struct(inner) = entry.kind {
                schema.nesting = schema.nesting.max(inner.nesting + 1);
            }
        }
        if let Some(end @ 1..) = end {
            schema.size = end.checked_next_multiple_of(schema.align);
        }
        schema
    }
}

impl EntryLayout {
    /// Its offset, given where the entry before it ends, if that is known.
    pub fn start(&self, previous_end: Option<usize>) -> Option<usize> {
        match self.offset {
            Some(offset) => Some(offset),
            None => previous_end?.checked_next_multiple_of(self.align),
        }
    }

    /// Where it ends, if that is the same in every payload.
    fn fixed_end(&self, previous_end: Option<usize>) -> Option<usize> {
        let size = match (self.storage, self.length) {
            (EntryStorage::Inline, EntryLength::Single) => self.kind.size()?,
            (EntryStorage::Inline, EntryLength::Fixed(count)) => self.kind.size()?.checked_mul(count)?,
            (EntryStorage::Inline, _) => return None,
            _ => size_of::<usize>(),
        };
        self.start(previous_end)?.checked_add(size)
    }
}
