//! Making the entries of the name table, within its limits.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32};

use super::table::Key;
use super::{About, Name};
use crate::format::block::NameHead;
use crate::format::record;
use crate::limits::{NAME_MEMORY, NAMES};
use crate::live::arena::Arena;

/// Entries kept back for `(too many names)`, one per domain.
const SPARE_NAMES: u32 = 1024;
/// Memory kept back for those, and for what callers [keep with names](super::NameMap).
const SPARE_MEMORY: usize = 16 << 20;
/// Above every name's number.
pub(super) const NUMBER_LIMIT: u32 = record::FIRST_NAME + NAMES + SPARE_NAMES;

pub(super) static MEMORY: Arena = Arena::new(NAME_MEMORY + SPARE_MEMORY);
static COUNT: AtomicU32 = AtomicU32::new(0);

/// A new name, which the table does not hold yet. `None` past the limits; `spare` may use what was kept back.
pub(super) fn make(about: About<'_>, text: &[u8], spare: bool) -> Option<&'static Name> {
    if !spare && MEMORY.bytes() >= NAME_MEMORY {
        return None;
    }
    let most = if spare { NAMES + SPARE_NAMES } else { NAMES };
    let index = COUNT.fetch_update(Relaxed, Relaxed, |count| (count < most).then_some(count + 1)).ok()?;
    let site = about.site;
    let parts = [text, site.module, site.file];
    let head = NameHead {
        id: record::FIRST_NAME + index,
        domain: about.domain.map_or(0, Name::number),
        source: about.source as u32,
        line: site.line,
        lengths: parts.map(|part| part.len() as u32),
    };
    let body_size =
        (NameHead::SIZE + parts.iter().map(|part| part.len()).sum::<usize>() + 1).next_multiple_of(4);
    // A site's module follows its text in the body, so it needs a second copy to end with a NUL.
    let copy_size = if site.module.len() + site.file.len() > 0 { text.len() + 1 } else { 0 };
    let place = MEMORY.allocate(body_size + copy_size)?;
    // SAFETY: the arena gave this thread alone that many zeroed bytes, and never frees them.
    let bytes = unsafe { std::slice::from_raw_parts_mut(place.as_ptr(), body_size + copy_size) };
    let (body, copy) = bytes.split_at_mut(body_size);
    let mut at = 0;
    for part in [head.encode().map(u32::to_le_bytes).as_flattened(), text, site.module, site.file] {
        body[at..at + part.len()].copy_from_slice(part);
        at += part.len();
    }
    if site.is_function && copy_size > 0 {
        body[at] = NameHead::FUNCTION;
    }
    copy.iter_mut().zip(text).for_each(|(to, from)| *to = *from);
    MEMORY.keep(Name {
        key: Key::new(about.scope, text),
        id: AtomicU32::new(0),
        number: head.id,
        wanted: spare || about.is_scope || about.is_wanted(text),
        source: about.source,
        text: if copy.is_empty() { &body[NameHead::SIZE..=NameHead::SIZE + text.len()] } else { copy },
        body,
        domain: about.domain,
        children: [const { AtomicPtr::new(null_mut()) }; 2],
    })
}
