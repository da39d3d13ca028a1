//! Making the entries of the name table, within its limits.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicU32};

use super::table::Key;
use super::{About, Name};
use crate::format::block::{self, NameEntry};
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
    let (site, id) = (about.site, record::FIRST_NAME + index);
    let has_site = site.module.len() + site.file.len() > 0;
    let entry = NameEntry {
        id,
        domain: about.domain.map_or(0, Name::number),
        source: about.source as u32,
        line: site.line,
        text,
        module: site.module,
        file: site.file,
        is_function: site.is_function && has_site,
    };
    let is_name = about.block_kind == block::NAME;
    let text_offset = if is_name { NameEntry::TEXT_OFFSET } else { size_of_val(&id) };
    let body_size = if is_name { entry.size() } else { text_offset + text.len() };
    // Where no zero follows the text in the body, it needs a second copy to end with a NUL.
    let copy_size = if has_site || !is_name { text.len() + 1 } else { 0 };
    let place = MEMORY.allocate(body_size + copy_size)?;
    // SAFETY: the arena gave this thread alone that many zeroed bytes, and never frees them.
    let bytes = unsafe { std::slice::from_raw_parts_mut(place.as_ptr(), body_size + copy_size) };
    let (body, copy) = bytes.split_at_mut(body_size);
    if is_name {
        entry.encode(body);
    } else {
        body[..text_offset].copy_from_slice(&id.to_le_bytes());
        body[text_offset..].copy_from_slice(text);
    }
    copy.iter_mut().zip(text).for_each(|(to, from)| *to = *from);
    MEMORY.keep(Name {
        key: Key::new(about.scope, text),
        id: AtomicU32::new(0),
        number: id,
        wanted: spare || about.is_scope || about.is_wanted(text),
        source: about.source,
        block_kind: about.block_kind,
        text: if copy_size == 0 {
            &bytes[text_offset..=text_offset + text.len()]
        } else {
            &bytes[body_size..]
        },
        body: &bytes[..body_size],
        domain: about.domain,
        children: [const { AtomicPtr::new(null_mut()) }; 2],
    })
}
