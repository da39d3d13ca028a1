//! Mapping memory.

use std::ptr::{NonNull, null};

use windows_sys::Win32::Foundation::{CloseHandle, HANDLE};
use windows_sys::Win32::System::Memory::{
    CreateFileMappingW, FILE_MAP_WRITE, MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, MEM_RESET,
    MEMORY_MAPPED_VIEW_ADDRESS, MapViewOfFile, PAGE_READWRITE, UnmapViewOfFile, VirtualAlloc, VirtualFree,
};

use super::error::last_error;
use crate::sys::types::OsResult;

/// A view of a file starts at a multiple of this.
const GRANULARITY: u64 = 64 << 10;

pub(crate) fn page_size() -> usize {
    4096
}

/// Readable and writable memory that starts on a page. It is unmapped when dropped, unless it is leaked.
pub(crate) struct Mapping {
    base: NonNull<u8>,
    /// For a view of a file: how far before the wanted part it had to start.
    view_margin: Option<usize>,
}

impl Mapping {
    /// All of it counts against the system's limit on committed memory, but only the pages that are touched take any.
    pub fn zeroed(size: usize) -> OsResult<Self> {
        // SAFETY: the system chooses the address, so no memory in use is replaced.
        let address = unsafe { VirtualAlloc(null(), size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
        let base = NonNull::new(address.cast()).ok_or_else(|| last_error("VirtualAlloc"))?;
        Ok(Self { base, view_margin: None })
    }

    pub fn zeroed_in_children(size: usize) -> OsResult<Self> {
        Self::zeroed(size)
    }

    /// The file must reach to the end of the part.
    pub(super) fn of_file(file: HANDLE, offset: u64, size: usize) -> OsResult<Self> {
        // SAFETY: no pointer is given. A size of 0 is that of the file.
        let section = unsafe { CreateFileMappingW(file, null(), PAGE_READWRITE, 0, 0, null()) };
        if section.is_null() {
            return Err(last_error("CreateFileMapping"));
        }
        let view = Self::of_section(section, offset, size);
        // SAFETY: the handle was opened above. A view needs none.
        unsafe { CloseHandle(section) };
        view
    }

    pub(super) fn of_section(section: HANDLE, offset: u64, size: usize) -> OsResult<Self> {
        let margin = offset % GRANULARITY;
        let start = offset - margin;
        let size = margin as usize + size;
        // SAFETY: the system chooses the address, so no memory in use is replaced.
        let view =
            unsafe { MapViewOfFile(section, FILE_MAP_WRITE, (start >> 32) as u32, start as u32, size) };
        let base = NonNull::new(view.Value.cast()).ok_or_else(|| last_error("MapViewOfFile"))?;
        Ok(Self { base, view_margin: Some(margin as usize) })
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: the margin is part of the view.
        unsafe { self.base.add(self.view_margin.unwrap_or(0)) }
    }

    /// Keeps the memory mapped for good.
    pub fn leak(self) -> NonNull<u8> {
        std::mem::ManuallyDrop::new(self).start()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let base = self.base.as_ptr().cast();
        if self.view_margin.is_some() {
            // SAFETY: it is this view, and whoever hands out references into one leaks it.
            unsafe { UnmapViewOfFile(MEMORY_MAPPED_VIEW_ADDRESS { Value: base }) };
        } else {
            // SAFETY: it is this allocation, and whoever hands out references into one leaks it.
            unsafe { VirtualFree(base, 0, MEM_RELEASE) };
        }
    }
}

/// No call zeroes pages and leaves them readable meanwhile. But a page that is reset is either kept or zeroed.
///
/// # Safety
/// The range must be a leaked [`Mapping::zeroed`], whose users expect it to turn to zeros.
pub(crate) unsafe fn discard(start: NonNull<u8>, size: usize) {
    // SAFETY: the range is writable, and its users expect this.
    unsafe { start.write_bytes(0, size) };
    // SAFETY: the range stays committed, and reads as zeros whatever the system does with it.
    unsafe { VirtualAlloc(start.as_ptr().cast(), size, MEM_RESET, PAGE_READWRITE) };
}
