//! The name table: a hash trie that is only ever added to.
//!
//! The hash picks a root, and each further bit of it one of an entry's two children. A lookup only loads, and an
//! insertion is one compare-and-swap, so no thread ever waits for another, and a forked child or a signal handler
//! finds the table whole.

use std::ptr::{self, null_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::Name;
use crate::format::{u32_at, u64_at};

const ROOT_BITS: u32 = 13;
/// Few enough to stay in the CPU's caches.
static ROOTS: [AtomicPtr<Name>; 1 << ROOT_BITS] = [const { AtomicPtr::new(null_mut()) }; 1 << ROOT_BITS];

/// What a lookup compares. With up to 16 bytes of text, that is the whole of it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Key {
    /// The address of the scope, or for other entries an odd number that tells their sort.
    pub scope: usize,
    pub len: usize,
    pub ends: [u64; 2],
}

#[inline(always)]
pub(super) fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x2D35_8DCC_AA6C_78A5) * u128::from(b ^ 0x8BB8_4B93_962E_ACC9);
    product as u64 ^ (product >> 64) as u64
}

#[inline(always)]
fn long_at(text: &[u8], at: usize) -> u64 {
    u64_at(text, at).unwrap_or(0)
}

impl Key {
    #[inline(always)]
    pub fn new(scope: usize, text: &[u8]) -> Self {
        let word = |at| u64::from(u32_at(text, at).unwrap_or(0));
        let ends = match text.len() {
            len @ 8.. => [long_at(text, 0), long_at(text, len - 8)],
            len @ 4.. => [word(0), word(len - 4)],
            len @ 1.. => [u64::from(text[0]) | u64::from(text[len / 2]) << 8, text[len - 1].into()],
            0 => [0, 0],
        };
        Self { scope, len: text.len(), ends }
    }

    #[inline(always)]
    pub fn hash(self, text: &[u8]) -> u64 {
        let mut hash = mix(self.ends[0] ^ self.scope as u64, self.ends[1].wrapping_add(self.len as u64));
        let mut at = 8;
        while at + 8 < text.len() {
            hash = mix(hash, long_at(text, at));
            at += 8;
        }
        hash
    }

    /// Word by word and with no call, so that the caller need not save registers.
    #[inline(always)]
    fn matches(self, text: &[u8], name: &Name) -> bool {
        let own = &name.key;
        own.ends[0] == self.ends[0]
            && own.ends[1] == self.ends[1]
            && own.len == self.len
            && own.scope == self.scope
            && {
                let mut at = 8;
                while at + 8 < text.len() && long_at(name.text, at) == long_at(text, at) {
                    at += 8;
                }
                at + 8 >= text.len()
            }
    }
}

/// A quick hash of some text, for a caller's own tables.
#[inline]
pub fn hash(text: &[u8]) -> u64 {
    Key::new(0, text).hash(text)
}

#[inline(always)]
fn load(link: &AtomicPtr<Name>) -> Option<&'static Name> {
    // SAFETY: null, or a name that was complete before the release that put it here, and is never freed.
    unsafe { link.load(Acquire).as_ref() }
}

/// Only the usual case: short text, found at its root. It has no loop, and needs few registers.
#[inline(always)]
pub(super) fn find_at_root(scope: usize, text: &[u8]) -> Option<&'static Name> {
    if text.len() > size_of::<[u64; 2]>() {
        return None;
    }
    let key = Key::new(scope, text);
    load(&ROOTS[key.hash(text) as usize % ROOTS.len()]).filter(|name| key.matches(text, name))
}

/// The name, or else the empty link where it belongs.
#[inline(always)]
pub(super) fn find(key: Key, text: &[u8]) -> Result<&'static Name, &'static AtomicPtr<Name>> {
    let hash = key.hash(text);
    let (mut link, mut path) = (&ROOTS[hash as usize % ROOTS.len()], hash >> ROOT_BITS);
    while let Some(name) = load(link) {
        if key.matches(text, name) {
            return Ok(name);
        }
        link = &name.children[path as usize % 2];
        path >>= 1;
    }
    Err(link)
}

/// Adds a name, and gives it or the equal one that another thread added first.
pub(super) fn insert(new: &'static Name) -> &'static Name {
    loop {
        match find(new.key, new.text()) {
            Ok(name) => return name,
            Err(link) => {
                _ = link.compare_exchange(null_mut(), ptr::from_ref(new).cast_mut(), Release, Relaxed)
            }
        }
    }
}

/// In a forked child, makes each name go to the child's own file before it is used.
pub fn forget_ids() {
    fn forget_below(link: &AtomicPtr<Name>) {
        if let Some(name) = load(link) {
            // A needless store would copy the parent's page.
            if name.id() != 0 {
                name.id.store(0, Relaxed);
            }
            name.children.iter().for_each(forget_below);
        }
    }
    ROOTS.iter().for_each(forget_below);
}
