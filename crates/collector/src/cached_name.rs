//! A handle's cache of the name that it stands for.

use std::ptr;

use rangemark_recorder::{AtomicRef, EventName, Name};

/// It is one word, and zero is empty, so it can lie in a spare field of a C struct.
#[repr(transparent)]
pub struct CachedName(AtomicRef<Name>);

impl CachedName {
    pub const fn new() -> Self {
        Self(AtomicRef::new())
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&'static Name> {
        self.0.get()
    }

    /// The name, if it is in this domain. A string's handle may be used with any.
    #[inline(always)]
    pub fn get_in(&self, domain: &Name) -> Option<&'static Name> {
        let name = self.get()?;
        if ptr::eq(name.domain()?, domain) { Some(name) } else { None }
    }

    /// Gives the name back.
    pub fn set(&self, name: &'static Name) -> &'static Name {
        self.0.set(name);
        name
    }

    /// Caches the name if it has an entry in the name table.
    pub fn remember(&self, name: EventName<'_>) {
        if let EventName::Interned(entry) = name {
            self.set(entry);
        }
    }
}
