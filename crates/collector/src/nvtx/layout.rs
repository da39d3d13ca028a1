//! Our form of a schema, and where its entries lie in a payload.
//!
//! Entries follow each other as a C struct's members do, unless they give an offset. The length of an
//! array may be in an earlier entry, so [`Fields`] works the places out anew for each payload. Every read of
//! the payload is checked against its size.

use rangemark_recorder::limits::TEXT_BYTES;
use rangemark_recorder::{Name, Value};

use super::number::{Number, unsigned};
use crate::session::NoteOnce;

/// Entries of one schema. Further ones are left out.
pub const MAX_ENTRIES: usize = 64;

/// What one element of an entry is.
#[derive(Clone, Copy)]
pub enum Type {
    /// With its size.
    Number(Number, usize),
    /// With its size.
    Enum(&'static [Variant], usize),
    /// A code unit of a string, of this many bytes.
    Text {
        unit: usize,
    },
    Registered,
    Category,
    Color,
    Struct(&'static Schema),
    /// What can be passed over but not decoded, such as a union.
    Opaque {
        size: usize,
        align: usize,
    },
}

pub struct Variant {
    pub label: &'static Name,
    pub value: u64,
    pub is_flag: bool,
}

pub struct Schema {
    pub entries: &'static [Entry],
    /// `None` if it differs between payloads.
    pub size: Option<usize>,
    pub align: usize,
    /// 1, if no entry is a schema.
    pub nesting: u8,
    /// It had more than [`MAX_ENTRIES`].
    pub is_cut: bool,
}

pub struct Entry {
    pub key: &'static Name,
    pub kind: Type,
    pub length: Length,
    pub place: Place,
    pub role: Role,
    pub offset: Option<usize>,
    pub align: usize,
}

/// How many elements an entry has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Length {
    Single,
    Fixed(usize),
    ZeroTerminated,
    /// The product of the numbers in the entry with this index, which is an earlier one.
    InEntry(usize),
    Unknown,
}

/// Where its elements are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Inline,
    /// Behind a pointer that we may follow: to a string, or to what the program asks to have copied.
    Pointer,
    /// Behind any other pointer, which may lead to a GPU's memory. The address is the value.
    Address,
    /// At an offset in the payload, which is not decoded.
    Offset,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Argument,
    Hidden,
    /// The event's name.
    Message,
    /// A time, with its clock if the entry names one.
    Timestamp(Option<u64>),
}

impl Type {
    /// Nothing after it can be found, except by an offset.
    pub const UNKNOWN: Self = Self::Opaque { size: usize::MAX, align: 1 };

    /// `None` if it differs between payloads.
    pub fn size(self) -> Option<usize> {
        match self {
            Self::Number(_, size) | Self::Enum(_, size) | Self::Opaque { size, .. } => Some(size),
            Self::Text { unit } => Some(unit),
            Self::Registered => Some(size_of::<usize>()),
            Self::Category | Self::Color => Some(size_of::<u32>()),
            Self::Struct(schema) => schema.size,
        }
    }

    pub fn align(self) -> usize {
        match self {
            Self::Struct(&Schema { align, .. }) | Self::Opaque { align, .. } => align,
            _ => self.size().unwrap_or(1),
        }
    }
}

impl Schema {
    pub fn new(entries: &'static [Entry]) -> Self {
        let (mut end, mut align, mut nesting) = (Some(0), 1, 1);
        for entry in entries {
            end = entry.fixed_end(end);
            align = align.max(entry.align);
            if let Type::Struct(inner) = entry.kind {
                nesting = nesting.max(inner.nesting + 1);
            }
        }
        let size = end.and_then(|end| end.checked_next_multiple_of(align)).filter(|&size| size > 0);
        Self { entries, size, align, nesting, is_cut: false }
    }

    /// # Safety
    /// The pointers in `data` that are to be [followed](Place::Pointer) must be null or valid.
    pub unsafe fn fields<'a>(&self, data: &'a [u8]) -> Fields<'a> {
        if self.is_cut {
            note_undecoded();
        }
        Fields { entries: self.entries, data, index: 0, end: Some(0), lengths: [0; MAX_ENTRIES] }
    }
}

impl Entry {
    /// Its offset, given where the entry before it ends.
    fn start(&self, end_of_last: Option<usize>) -> Option<usize> {
        self.offset.or_else(|| end_of_last?.checked_next_multiple_of(self.align))
    }

    /// Where it ends, if that is the same in every payload.
    fn fixed_end(&self, end_of_last: Option<usize>) -> Option<usize> {
        let size = match (self.place, self.length) {
            (Place::Inline, Length::Single) => self.kind.size()?,
            (Place::Inline, Length::Fixed(count)) => self.kind.size()?.checked_mul(count)?,
            (Place::Inline, _) => return None,
            _ => size_of::<usize>(),
        };
        self.start(end_of_last)?.checked_add(size)
    }
}

/// Says in the trace that something in a payload was passed over.
pub fn note_undecoded() {
    static SAID: NoteOnce = NoteOnce::new();
    SAID.note(
        "parts of NVTX payloads were left out: unions, 128-bit numbers, offsets, or what has no schema or does not fit it",
    );
}

/// An entry in one payload.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub key: &'static Name,
    pub role: Role,
    pub kind: Type,
    pub is_array: bool,
    /// All its elements.
    pub bytes: &'a [u8],
}

impl<'a> Field<'a> {
    pub fn elements(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.bytes.chunks_exact(self.kind.size().unwrap_or(self.bytes.len()).max(1))
    }

    /// As the length of a later entry.
    fn product(&self) -> usize {
        let Type::Number(number, _) = self.kind else { return 0 };
        let lengths = self.elements().map(|bytes| match number.read(bytes) {
            Value::Uint(length) => length as usize,
            Value::Int(length) => length.max(0) as usize,
            _ => 0,
        });
        lengths.fold(1, usize::saturating_mul)
    }
}

/// The entries of one payload that can be decoded.
pub struct Fields<'a> {
    entries: &'static [Entry],
    data: &'a [u8],
    index: usize,
    /// Where the last entry ended, if that is known.
    end: Option<usize>,
    /// By entry: the length that it would give to an array.
    lengths: [usize; MAX_ENTRIES],
}

impl<'a> Fields<'a> {
    fn locate(&mut self, entry: &Entry) -> Option<Field<'a>> {
        let start = entry.start(self.end.take())?;
        let rest = self.data.get(start..)?;
        let count = match entry.length {
            Length::Single => Some(1),
            Length::Fixed(count) => Some(count),
            Length::InEntry(index) => Some(self.lengths[index]),
            Length::ZeroTerminated => None,
            Length::Unknown => return None,
        };
        let is_array = entry.length != Length::Single;
        let field = Field { key: entry.key, role: entry.role, kind: entry.kind, is_array, bytes: rest };
        if entry.place == Place::Inline {
            // A schema of no fixed size takes the rest.
            let Some(size) = entry.kind.size() else { return Some(field).filter(|_| !is_array) };
            let is_zero = |element: &[u8]| element.iter().all(|&byte| byte == 0);
            let (count, terminator) = match count {
                Some(count) => (count, 0),
                None => (rest.chunks_exact(size).position(is_zero)?, size),
            };
            let bytes = rest.get(..count.checked_mul(size)?)?;
            self.end = Some(start + bytes.len() + terminator);
            return Some(Field { bytes, ..field });
        }
        let pointer = rest.get(..size_of::<usize>())?;
        self.end = Some(start + pointer.len());
        match entry.place {
            Place::Pointer => {
                // SAFETY: whoever called `Schema::fields` promised that this pointer is null or valid.
                let bytes = unsafe { follow(unsigned(pointer) as *const u8, entry.kind, count) }?;
                Some(Field { bytes, ..field })
            }
            Place::Address => {
                let kind = Type::Number(Number::Unsigned, pointer.len());
                Some(Field { kind, is_array: false, bytes: pointer, ..field })
            }
            Place::Inline | Place::Offset => None,
        }
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    fn next(&mut self) -> Option<Field<'a>> {
        while let Some(entry) = self.entries.get(self.index) {
            let (index, field) = (self.index, self.locate(entry));
            self.index += 1;
            match field {
                None | Some(Field { kind: Type::Opaque { .. }, .. }) => note_undecoded(),
                Some(field) => {
                    if self.entries[index..].iter().any(|later| later.length == Length::InEntry(index)) {
                        self.lengths[index] = field.product();
                    }
                    return Some(field);
                }
            }
        }
        None
    }
}

/// The elements at `first`: `count` of them, or else those before one of zeros. Null has none. Of a long
/// row, it gives only a little more than an argument can hold.
///
/// # Safety
/// `first` must be null or point to those elements.
pub unsafe fn follow<'a>(first: *const u8, kind: Type, count: Option<usize>) -> Option<&'a [u8]> {
    if matches!(kind, Type::Opaque { .. }) {
        return None;
    }
    let size = kind.size()?;
    if first.is_null() {
        return Some(&[]);
    }
    let elements = |count: usize| {
        // SAFETY: each count below is of elements that the caller promised.
        unsafe { std::slice::from_raw_parts(first, count * size) }
    };
    let is_last = |count: &usize| elements(count + 1)[count * size..].iter().all(|&byte| byte == 0);
    let most = TEXT_BYTES + 1;
    Some(elements(count.or_else(|| (0..most).find(is_last)).map_or(most, |count| count.min(most))))
}
