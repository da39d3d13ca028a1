//! What one caller keeps for each name, such as a vendor's handle.

use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::Name;
use super::store::{MEMORY, NUMBER_LIMIT};

const PAGE: usize = 512;
const PAGES: usize = (NUMBER_LIMIT as usize).div_ceil(PAGE);

/// A `T` for each name, which starts as the default. Each map is a `static` with one owner and one meaning.
pub struct NameMap<T>([AtomicPtr<T>; PAGES]);

impl<T: Default + Sync + 'static> NameMap<T> {
    /// It takes memory a page of names at a time.
    #[expect(clippy::new_without_default, reason = "maps are made in constants")]
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(null_mut()) }; PAGES])
    }

    /// `None` if there is no memory for it, or was none for the name.
    #[inline(always)]
    pub fn get(&self, name: &Name) -> Option<&'static T> {
        let (link, index) = (self.0.get(name.number as usize / PAGE)?, name.number as usize % PAGE);
        let mut page = link.load(Acquire);
        if page.is_null() {
            page = Self::add_page(link)?;
        }
        // SAFETY: a page has `PAGE` values, which were complete before the release in `add_page` and are never freed.
        Some(unsafe { &*page.add(index) })
    }

    #[cold]
    #[inline(never)]
    fn add_page(link: &AtomicPtr<T>) -> Option<*mut T> {
        let fresh = MEMORY.keep_all((0..PAGE).map(|_| T::default()))?.as_ptr().cast_mut();
        Some(link.compare_exchange(null_mut(), fresh, AcqRel, Acquire).err().unwrap_or(fresh))
    }
}
