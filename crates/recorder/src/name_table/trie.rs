//! Finding and adding entries. The hash picks a root, and each further bit of it one of an entry's two children.

use std::sync::atomic::Ordering::Relaxed;

use super::entry::Name;
use super::key::LookupKey;
use crate::sync::AtomicRef;

const ROOT_BITS: u32 = 13;
/// Few enough to stay in the CPU's caches.
static ROOTS: [AtomicRef<Name>; 1 << ROOT_BITS] = [const { AtomicRef::new() }; 1 << ROOT_BITS];

#[inline(always)]
fn root(hash: u64) -> &'static AtomicRef<Name> {
    &ROOTS[hash as usize % (1 << ROOT_BITS)]
}

/// Only the usual case: short text, found at its root. It has no loop, and needs few registers.
#[inline(always)]
pub(crate) fn find_at_root(scope: usize, text: &[u8]) -> Option<&'static Name> {
    if text.len() > LookupKey::MAX_SHORT_TEXT {
        return None;
    }
    let key = LookupKey::new(scope, text);
    let name = root(key.hash(text)).get()?;
    if key.matches(text, &name.key, name.text_with_nul) { Some(name) } else { None }
}

/// The entry, or else the empty link where it belongs.
#[inline(always)]
pub(crate) fn find(key: LookupKey, text: &[u8]) -> Result<&'static Name, &'static AtomicRef<Name>> {
    let hash = key.hash(text);
    let mut link = root(hash);
    let mut path = hash >> ROOT_BITS;
    while let Some(name) = link.get() {
        if key.matches(text, &name.key, name.text_with_nul) {
            return Ok(name);
        }
        link = &name.children[path as usize % 2];
        path >>= 1;
    }
    Err(link)
}

/// Adds an entry, and gives it or the equal one that another thread added first.
pub(super) fn insert(new: &'static Name) -> &'static Name {
    loop {
        match find(new.key, new.text()) {
            Ok(name) => return name,
            Err(link) if link.compare_and_set(None, new) => return new,
            Err(_) => {}
        }
    }
}

/// In a forked child, makes each name go to the child's own file before it is used.
pub(crate) fn forget_ids() {
    forget_ids_below(&ROOTS);
}

fn forget_ids_below(links: &[AtomicRef<Name>]) {
    for link in links {
        let Some(name) = link.get() else { continue };
        // A needless store would copy the parent's page.
        if name.id().is_some() {
            name.id.store(0, Relaxed);
        }
        forget_ids_below(&name.children);
    }
}
