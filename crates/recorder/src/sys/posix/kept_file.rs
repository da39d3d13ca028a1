//! The two descriptors that are open only for what that means: the trace file's lock, and the way to the control page.

use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU64};

use rangemark_format::limits::PATH_BYTES;
use rangemark_format::text::Text;

use super::file::{Fd, OpenFile};
use super::host::path_of_descriptor;
use super::thread::uncancelled;
use crate::sys::types::{FileId, OpenMode};

/// They take the first free numbers in this range, away from those that a program gets after it has closed everything.
/// On macOS a process may have 256 descriptors unless it asks for more.
const NUMBERS: std::ops::Range<i32> = 64..256;

static LOCKED: KeptFile = KeptFile::new();
static CONTROL_PAGE: KeptFile = KeptFile::new();

/// Only start-up and the fork handler use one, so no two threads do at once.
struct KeptFile {
    number: AtomicI32,
    device: AtomicU64,
    inode: AtomicU64,
}

impl KeptFile {
    const fn new() -> Self {
        Self { number: AtomicI32::new(Fd::NONE.0), device: AtomicU64::new(0), inode: AtomicU64::new(0) }
    }

    fn replace_with_copy_of(&self, fd: Fd) {
        self.close();
        let Some(id) = fd.id() else { return };
        let Ok(copy) = fd.duplicate_from(NUMBERS.start) else { return };
        self.device.store(id.device, Relaxed);
        self.inode.store(id.inode, Relaxed);
        self.number.store(copy.0, Relaxed);
    }

    /// The number may be the program's by now.
    fn close(&self) {
        let fd = Fd(self.number.swap(Fd::NONE.0, Relaxed));
        let id = FileId { device: self.device.load(Relaxed), inode: self.inode.load(Relaxed) };
        if fd != Fd::NONE && fd.id() == Some(id) {
            fd.close();
        }
    }
}

impl Fd {
    /// A program that closes descriptors which it did not open loses the lock, and readers then take it for dead.
    pub fn lock_for_life(self) {
        // SAFETY: the call touches no memory.
        if unsafe { libc::flock(self.0, libc::LOCK_EX | libc::LOCK_NB) } == 0 {
            LOCKED.replace_with_copy_of(self);
        }
    }
}

pub(crate) fn drop_inherited_lock() {
    LOCKED.close();
}

pub(crate) fn publish_control_page(path: &CStr) {
    if let Ok(file) = OpenFile::open(path, OpenMode::Read) {
        CONTROL_PAGE.replace_with_copy_of(file.fd);
    }
}

pub(crate) fn find_control_page(
    path: &mut Text<PATH_BYTES>,
    accept: fn(&mut Text<PATH_BYTES>) -> bool,
) -> bool {
    uncancelled(|| {
        for number in NUMBERS {
            path.refill(|room| path_of_descriptor(number, room));
            if accept(path) {
                return true;
            }
        }
        false
    })
}
