//! Finds the entries of a schema in one payload.
//!
//! The length of an array may be in an earlier entry, so the offsets are worked out anew for each payload. Every read of
//! a payload is checked against its size. An entry that cannot be found or decoded is passed over, with a note in the
//! trace; where it leaves the next offset unknown, so are those after it, up to one that gives an offset of its own.
//!
//! The only reads that cannot be checked are through the pointers and string handles in a payload. Whoever makes the
//! outermost [`PayloadField`] answers for those, and the fields within it are made only here.

use rangemark_recorder::limits::TEXT_BYTES;
use rangemark_recorder::{Name, Value};

use super::handles::RegisteredString;
use super::layout::{ElementType, EntryLayout, EntryLength, EntryRole, EntryStorage, MAX_ENTRIES};
use super::number::{NumberFormat, unsigned};
use crate::session::NoteOnce;

/// Of the elements behind a pointer. It is a little more than an argument can hold, so that a cut is noticed.
const MAX_FOLLOWED_ELEMENTS: usize = TEXT_BYTES + 1;

/// Says in the trace that something in a payload was passed over.
pub fn note_undecoded() {
    static NOTE: NoteOnce = NoteOnce::new();
    NOTE.note(
        "parts of NVTX payloads were left out: unions, 128-bit numbers, offsets, or what has no schema or does not fit it",
    );
}

/// A whole payload, one of its entries, or one element of an array.
#[derive(Clone, Copy)]
pub struct PayloadField<'a> {
    pub key: &'static Name,
    pub role: EntryRole,
    kind: ElementType,
    is_array: bool,
    /// All its elements. It is empty behind a null pointer.
    bytes: &'a [u8],
}

impl<'a> PayloadField<'a> {
    /// A whole payload. It is an array unless it has just the size of its type.
    ///
    /// # Safety
    /// Read as `kind`, each pointer in `bytes` that is to be [followed](EntryStorage::Pointer) must be null or valid
    /// for `'a`, and each registered string must be null or one of ours.
    pub unsafe fn new(key: &'static Name, kind: ElementType, bytes: &'a [u8]) -> Self {
        Self { key, role: EntryRole::Argument, kind, is_array: kind.size() != Some(bytes.len()), bytes }
    }

    pub fn kind(self) -> ElementType {
        self.kind
    }

    pub fn is_array(self) -> bool {
        self.is_array
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// Each element of an array, or the one value of any other field.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        let size = self.kind.size().unwrap_or(self.bytes.len()).max(1);
        self.bytes.chunks_exact(size).map(move |bytes| Self { is_array: false, bytes, ..self })
    }

    /// The entries of a struct, but for hidden ones. Any other field has none.
    pub fn members(self) -> PayloadMembers<'a> {
        let mut entries: &[EntryLayout] = &[];
        if let ElementType::Struct(schema) = self.kind {
            if schema.is_cut {
                note_undecoded();
            }
            entries = schema.entries;
        }
        PayloadMembers { entries, data: self.bytes, index: 0, end: Some(0), lengths: [0; MAX_ENTRIES] }
    }

    /// Looks through structs that have only one member, such as those of NVIDIA's Python package.
    pub fn unwrapped(self) -> Self {
        if self.is_array || !matches!(self.kind, ElementType::Struct(_)) {
            return self;
        }
        let mut members = self.members();
        match (members.next(), members.next()) {
            (Some(only), None) => only.unwrapped(),
            _ => self,
        }
    }

    /// The string, if this is one handle that is not null.
    pub fn registered_string(self) -> Option<&'static RegisteredString> {
        if self.is_array || !matches!(self.kind, ElementType::RegisteredString) {
            return None;
        }
        // SAFETY: `new` requires that a handle is null or one of ours, and ours are never freed.
        unsafe { (unsigned(self.bytes) as *const RegisteredString).as_ref() }
    }

    /// As the length of a later entry: the product of its numbers.
    fn as_length(self) -> usize {
        let ElementType::Number { format, .. } = self.kind else { return 0 };
        let mut product = 1_usize;
        for element in self.elements() {
            product = product.saturating_mul(match format.read(element.bytes) {
                Value::Uint(length) => length as usize,
                Value::Int(length) => length.max(0) as usize,
                _ => 0,
            });
        }
        product
    }
}

/// The members of one struct that can be decoded and are not hidden.
pub struct PayloadMembers<'a> {
    entries: &'static [EntryLayout],
    data: &'a [u8],
    /// Of the next entry.
    index: usize,
    /// Where the last entry ended, if that is known.
    end: Option<usize>,
    /// By entry: the length that it gives to a later one.
    lengths: [usize; MAX_ENTRIES],
}

impl<'a> Iterator for PayloadMembers<'a> {
    type Item = PayloadField<'a>;

    fn next(&mut self) -> Option<PayloadField<'a>> {
        while let Some(entry) = self.entries.get(self.index) {
            let index = self.index;
            self.index += 1;
            let field = match self.locate(entry) {
                Some(field) if !field.kind.is_opaque() => field,
                _ => {
                    note_undecoded();
                    continue;
                }
            };
            if self.entries[index..].iter().any(|later| later.length == EntryLength::InEntry(index)) {
                self.lengths[index] = field.as_length();
            }
            if field.role != EntryRole::Hidden {
                return Some(field);
            }
        }
        None
    }
}

impl<'a> PayloadMembers<'a> {
    /// Finds the next entry, and sets `end` to where it ends if that can be told.
    fn locate(&mut self, entry: &EntryLayout) -> Option<PayloadField<'a>> {
        let start = entry.start(self.end.take())?;
        let rest = self.data.get(start..)?;
        // `None` stands for a zero-terminated array.
        let count = match entry.length {
            EntryLength::Single => Some(1),
            EntryLength::Fixed(count) => Some(count),
            EntryLength::InEntry(index) => Some(self.lengths[index]),
            EntryLength::ZeroTerminated => None,
            EntryLength::Unknown => return None,
        };
        let is_array = entry.length != EntryLength::Single;
        let field =
            PayloadField { key: entry.key, role: entry.role, kind: entry.kind, is_array, bytes: rest };

        if entry.storage == EntryStorage::Inline {
            let Some(size) = entry.kind.size() else {
                // A struct of no fixed size takes the rest, so there can be no array of them.
                return if is_array { None } else { Some(field) };
            };
            let length = match count {
                Some(count) => count.checked_mul(size)?,
                None => rest.chunks_exact(size).position(is_zero)? * size,
            };
            let bytes = rest.get(..length)?;
            let terminator = if count.is_none() { size } else { 0 };
            self.end = Some(start + length + terminator);
            return Some(PayloadField { bytes, ..field });
        }

        let pointer = rest.get(..size_of::<usize>())?;
        self.end = Some(start + pointer.len());
        match entry.storage {
            EntryStorage::Pointer => {
                // SAFETY: `PayloadField::new` requires that a pointer which is to be followed is null or valid.
                let bytes = unsafe { follow(unsigned(pointer) as *const u8, entry.kind, count) }?;
                Some(PayloadField { bytes, ..field })
            }
            EntryStorage::Address => {
                let kind = ElementType::Number { format: NumberFormat::Unsigned, size: pointer.len() };
                Some(PayloadField { kind, is_array: false, bytes: pointer, ..field })
            }
            EntryStorage::Inline | EntryStorage::Offset => None,
        }
    }
}

/// The elements at `first`: `count` of them, or else those before one of zeros, up to [`MAX_FOLLOWED_ELEMENTS`].
/// Null has none. It gives `None` if an element's size or meaning is unknown.
///
/// # Safety
/// `first` must be null or point to those elements.
pub unsafe fn follow<'a>(first: *const u8, kind: ElementType, count: Option<usize>) -> Option<&'a [u8]> {
    if kind.is_opaque() {
        return None;
    }
    let size = kind.size()?;
    if first.is_null() {
        return Some(&[]);
    }
    let is_terminator = |index: &usize| {
        // SAFETY: no element before this one was the terminator, so the array reaches this far.
        is_zero(unsafe { std::slice::from_raw_parts(first.wrapping_add(index * size), size) })
    };
    let count = match count {
        Some(count) => count.min(MAX_FOLLOWED_ELEMENTS),
        None => (0..MAX_FOLLOWED_ELEMENTS).find(is_terminator).unwrap_or(MAX_FOLLOWED_ELEMENTS),
    };
    // SAFETY: these are no more elements than were stated, or than were just read.
    Some(unsafe { std::slice::from_raw_parts(first, count * size) })
}

fn is_zero(element: &[u8]) -> bool {
    element.iter().all(|&byte| byte == 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::nvtx::layout::PayloadSchema;

    const fn integer(size: usize) -> ElementType {
        ElementType::Number { format: NumberFormat::Unsigned, size }
    }

    fn entry(kind: ElementType, length: EntryLength) -> EntryLayout {
        EntryLayout {
            key: rangemark_recorder::label(b"key"),
            kind,
            length,
            storage: EntryStorage::Inline,
            role: EntryRole::Argument,
            offset: None,
            align: kind.align(),
        }
    }

    fn single(size: usize) -> EntryLayout {
        entry(integer(size), EntryLength::Single)
    }

    fn schema(entries: impl Into<Vec<EntryLayout>>) -> &'static PayloadSchema {
        Box::leak(Box::new(PayloadSchema::new(entries.into().leak())))
    }

    /// The bytes of each member.
    fn members<'a>(schema: &'static PayloadSchema, payload: &'a [u8]) -> Vec<&'a [u8]> {
        // SAFETY: the one test that has pointers makes them valid.
        let whole = unsafe { PayloadField::new(schema.entries[0].key, ElementType::Struct(schema), payload) };
        whole.members().map(PayloadField::bytes).collect()
    }

    #[test]
    fn entries_are_aligned_as_in_a_c_struct() {
        let padded = schema([single(1), single(4), single(2)]);
        assert_eq!((padded.size, padded.align), (Some(12), 4));
        assert_eq!(members(padded, b"a...bbbbcc.."), [&b"a"[..], b"bbbb", b"cc"]);
        let outer = schema([single(1), entry(ElementType::Struct(padded), EntryLength::Fixed(2))]);
        assert_eq!((outer.size, outer.nesting), (Some(28), 2));
    }

    #[test]
    fn a_length_may_be_a_terminator_or_the_product_of_a_hidden_entry() {
        let shape = EntryLayout { role: EntryRole::Hidden, ..entry(integer(1), EntryLength::Fixed(2)) };
        let text = entry(integer(1), EntryLength::ZeroTerminated);
        let dynamic = schema([shape, text, entry(integer(1), EntryLength::InEntry(0)), single(1)]);
        assert_eq!(dynamic.size, None);
        assert_eq!(members(dynamic, b"\x02\x03ab\0matrixz"), [&b"ab"[..], b"matrix", b"z"]);
    }

    #[test]
    fn nothing_is_read_past_the_payload() {
        let counted = schema([single(8), entry(integer(8), EntryLength::InEntry(0)), single(1)]);
        assert_eq!(members(counted, &[0xFF; 32]), [&[0xFF; 8]]);
        assert!(members(counted, b"short").is_empty());
        assert!(members(schema([entry(integer(1), EntryLength::ZeroTerminated)]), b"no end").is_empty());
    }

    #[test]
    fn only_an_offset_finds_what_follows_an_unknown_type() {
        let unknown = entry(ElementType::UNKNOWN, EntryLength::Single);
        let placed = EntryLayout { offset: Some(3), ..single(1) };
        assert_eq!(members(schema([unknown, single(1), placed, single(1)]), b"...ab"), [b"a", b"b"]);
    }

    #[test]
    fn a_pointer_is_followed_but_an_address_is_not() {
        let text = || EntryLayout {
            storage: EntryStorage::Pointer,
            ..entry(ElementType::CodeUnit { size: 1 }, EntryLength::ZeroTerminated)
        };
        let address = EntryLayout { storage: EntryStorage::Address, ..single(4) };
        let payload = [c"abc".as_ptr() as usize, 0, 16].map(usize::to_le_bytes).concat();
        assert_eq!(members(schema([text(), text(), address]), &payload), [&b"abc"[..], b"", &payload[16..]]);
    }
}
