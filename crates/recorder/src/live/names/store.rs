//! The memory that names live in, which is handed out without a lock and never given back.

use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize};

use super::{About, FAR_SLOTS, Key, Name, load};
use crate::format::block::NameHead;
use crate::format::record;
use crate::limits::{NAME_MEMORY, NAMES};
use crate::live::sys;

/// Names kept back for `(too many names)`, one per domain.
const SPARE_NAMES: u32 = 1024;

/// Mapped at the first insertion. Only what is touched takes memory.
#[repr(C)]
pub(super) struct Store {
    used: AtomicUsize,
    count: AtomicU32,
    newest: AtomicPtr<Name>,
    memory: std::cell::UnsafeCell<[u64; (NAME_MEMORY + SPARE_NAMES as usize * 256) / 8]>,
    pub far: [AtomicPtr<Name>; FAR_SLOTS],
}

static STORE: AtomicPtr<Store> = AtomicPtr::new(null_mut());

pub(super) fn store() -> Option<&'static Store> {
    if STORE.load(Acquire).is_null() {
        let _errno = sys::KeepErrno::new();
        let fresh = sys::allocate(size_of::<Store>()).ok()?;
        if STORE.compare_exchange(null_mut(), fresh.as_ptr().cast(), AcqRel, Acquire).is_err() {
            // SAFETY: another thread's mapping won, and nobody saw this one.
            unsafe { sys::unmap(fresh, size_of::<Store>()) };
        }
    }
    // SAFETY: a mapping that is never unmapped, and for which all zeros is valid.
    unsafe { STORE.load(Acquire).as_ref() }
}

impl Store {
    /// A new name, which no table holds yet. `None` past the limits; `spare` may use what was kept back.
    pub fn make(
        &'static self,
        about: About<'_>,
        key: Key,
        text: &[u8],
        spare: bool,
    ) -> Option<&'static Name> {
        let site = about.site;
        let parts = [text, site.module, site.file];
        let body_size =
            (NameHead::SIZE + parts.iter().map(|part| part.len()).sum::<usize>() + 1).next_multiple_of(4);
        // A site's module follows its text in the body, so it needs a second copy to end with a NUL.
        let copy_size = if site.module.len() + site.file.len() > 0 { text.len() + 1 } else { 0 };
        let size = (size_of::<Name>() + body_size + copy_size).next_multiple_of(8);
        let (names, memory) =
            if spare { (NAMES + SPARE_NAMES, size_of_val(&self.memory)) } else { (NAMES, NAME_MEMORY) };
        if self.count.load(Relaxed) >= names {
            return None;
        }
        let offset = self
            .used
            .fetch_update(Relaxed, Relaxed, |used| Some(used + size).filter(|&end| end <= memory))
            .ok()?;
        let head = NameHead {
            id: record::FIRST_NAME + self.count.fetch_add(1, Relaxed),
            domain: about.domain.map_or(0, Name::number),
            source: about.source as u32,
            line: site.line,
            lengths: parts.map(|part| part.len() as u32),
        };
        // SAFETY: the update above gave this thread alone `size` zeroed, aligned bytes inside `memory`.
        let (place, bytes) = unsafe {
            let place = NonNull::new_unchecked(self.memory.get().cast::<u8>().add(offset));
            (
                place.cast::<Name>(),
                std::slice::from_raw_parts_mut(place.as_ptr().add(size_of::<Name>()), body_size + copy_size),
            )
        };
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
        let name = Name {
            key,
            id: AtomicU32::new(0),
            wanted: spare || about.is_wanted(text),
            source: about.source,
            text: if copy.is_empty() { &body[NameHead::SIZE..=NameHead::SIZE + text.len()] } else { copy },
            body,
            domain: about.domain,
            older: AtomicPtr::new(null_mut()),
            slots: [const { AtomicUsize::new(0) }; 2],
        };
        // SAFETY: the start of the same bytes, which are never freed.
        let name = unsafe {
            place.write(name);
            place.as_ref()
        };
        let _ = self.newest.fetch_update(AcqRel, Acquire, |newest| {
            name.older.store(newest, Relaxed);
            Some(place.as_ptr())
        });
        Some(name)
    }
}

/// In a forked child, makes each name go to the child's own file before it is used.
pub fn forget_ids() {
    let newest = store().and_then(|store| load(&store.newest));
    for name in std::iter::successors(newest, |name| load(&name.older)).filter(|name| name.id() != 0) {
        name.id.store(0, Relaxed);
    }
}
