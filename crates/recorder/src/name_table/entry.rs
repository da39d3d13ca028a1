//! An entry of the table, and the few names that stand outside it.

use std::ffi::{CStr, c_char};
use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rangemark_format::limits::TOO_MANY_NAMES;
use rangemark_format::text::Lossy;
use rangemark_format::{Source, block, record};

use super::key::LookupKey;
use crate::sync::AtomicRef;

/// An entry of the table: the name of an event, or a domain, a site or a label. It lives for good.
// What a lookup and a record need comes first, in one cache line.
#[repr(C)]
pub struct Name {
    pub(super) key: LookupKey,
    /// 0 until the name is in this process's file, and for good if the filter leaves it out.
    pub(super) id: AtomicU32,
    pub(super) number: u32,
    pub(super) children: [AtomicRef<Name>; 2],
    pub(super) is_wanted: bool,
    pub(super) source: Source,
    /// The kind of the block that defines it in a file.
    pub(crate) block_kind: u16,
    /// That block's body. It is empty for a name outside the table.
    pub(crate) body: &'static [u8],
    pub(super) text_with_nul: &'static [u8],
    pub(super) domain: Option<&'static Name>,
}

/// Stands for a name that the filter leaves out and that has no entry.
pub(crate) static UNWANTED: Name = Name::outside_table(0, false);
/// Stands for a name when there is no memory at all. Its events are counted as lost.
pub(crate) static NO_MEMORY: Name = Name::outside_table(0, true);
/// For [`enter`](crate::enter): the name of the task, whatever that is. It needs no text.
pub static NAME_OF_TASK: Name = Name::outside_table(record::NAME_OF_TASK, true);
/// What the time under an entered link is recorded as.
pub(crate) static ENTERED_LINK: Name = Name::outside_table(record::ENTERED_LINK, true);

impl Name {
    /// It has a number that no [`NameMap`](crate::NameMap) takes.
    const fn outside_table(id: u32, is_wanted: bool) -> Self {
        Self {
            key: LookupKey { scope: 0, length: TOO_MANY_NAMES.len(), ends: [0; 2] },
            id: AtomicU32::new(id),
            number: u32::MAX,
            children: [AtomicRef::new(), AtomicRef::new()],
            is_wanted,
            source: Source::Rust,
            block_kind: block::NAME,
            body: b"",
            text_with_nul: b"(too many names)\0",
            domain: None,
        }
    }

    /// All of its text, which may hold any bytes.
    #[inline]
    pub fn text(&self) -> &'static [u8] {
        &self.text_with_nul[..self.key.length]
    }

    /// The text up to its first NUL.
    pub fn c_str(&self) -> &'static CStr {
        CStr::from_bytes_until_nul(self.text_with_nul).unwrap_or_default()
    }

    /// The same as [`c_str`](Self::c_str), without looking for its end.
    #[inline]
    pub fn c_ptr(&self) -> *const c_char {
        self.text_with_nul.as_ptr().cast()
    }

    /// The domain that it belongs to; `None` for a domain or a label.
    #[inline]
    pub fn domain(&self) -> Option<&'static Name> {
        self.domain
    }

    /// Whether the filter lets it through. That was decided when the name was first seen.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    /// A number that no other entry of the table has. It is small, unless there was no memory for the name.
    #[inline]
    pub fn number(&self) -> u32 {
        self.number
    }

    /// What records call it, or `None` if its block must be written first.
    #[inline(always)]
    pub(crate) fn id(&self) -> Option<u32> {
        // Relaxed is enough: the id guards no memory, and the block was with the kernel before the store.
        match self.id.load(Relaxed) {
            0 => None,
            id => Some(id),
        }
    }

    /// Lets records use it, now that its block is in the file.
    pub(crate) fn mark_written(&self) {
        self.id.store(self.number, Relaxed);
    }

    /// The scope of the names that belong to it.
    #[inline(always)]
    pub(crate) fn as_scope(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{}\"", Lossy(self.text()))
    }
}
