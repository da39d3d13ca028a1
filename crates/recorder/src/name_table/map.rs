//! What one caller keeps for each name, such as a vendor's handle.

use super::entry::Name;
use super::store::{MEMORY, NUMBER_LIMIT};
use crate::sync::AtomicRef;

const PAGE_LENGTH: usize = 512;
const PAGES: usize = (NUMBER_LIMIT as usize).div_ceil(PAGE_LENGTH);

/// A `T` for each name, which starts as the default. Each map is a `static` with one owner and one meaning.
pub struct NameMap<T>([AtomicRef<[T; PAGE_LENGTH]>; PAGES]);

impl<T: Default + Sync + 'static> NameMap<T> {
    /// It takes memory a page of names at a time.
    #[expect(clippy::new_without_default, reason = "maps are made in constants")]
    pub const fn new() -> Self {
        Self([const { AtomicRef::new() }; PAGES])
    }

    /// `None` if there is no memory for it, or was none for the name.
    #[inline(always)]
    pub fn get(&self, name: &Name) -> Option<&'static T> {
        let number = name.number as usize;
        let page = self.0.get(number / PAGE_LENGTH)?.get_or_init(Self::new_page)?;
        Some(&page[number % PAGE_LENGTH])
    }

    /// It is filled in place, since the stack may be too small for it.
    fn new_page() -> Option<&'static [T; PAGE_LENGTH]> {
        MEMORY.keep_all((0..PAGE_LENGTH).map(|_| T::default()))?.first_chunk()
    }
}
