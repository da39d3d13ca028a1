//! The trace file's descriptor, in a program that may close it or reuse its number.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use super::folder::Path;
use super::sys::{self, Error, Fd, Owned};

/// Far above the numbers that a program gets after closing everything, yet inside the kernel's first
/// table of descriptors: growing that stalls a threaded process for milliseconds.
const HIGH_DESCRIPTOR: i32 = 63;

/// The device and inode.
pub type Identity = (u64, u64);

pub struct Descriptor {
    /// Where the file is to be found again.
    pub path: &'static Path,
    identity: Identity,
    fd: AtomicI32,
}

impl Descriptor {
    pub fn open(path: &'static Path, identity: Identity) -> sys::Result<Self> {
        Ok(Self::inherited(open_high(path, identity)?, path, identity))
    }

    pub fn inherited(fd: Fd, path: &'static Path, identity: Identity) -> Self {
        Self { path, identity, fd: AtomicI32::new(fd.0) }
    }

    /// The same descriptor, for a forked child.
    pub fn for_child(&self) -> Self {
        Self::inherited(Fd(self.fd.load(Relaxed)), self.path, self.identity)
    }

    /// A number that is the file's, opened anew if the program has closed it. `ENOENT` if the file was deleted.
    pub fn get(&self) -> sys::Result<Fd> {
        loop {
            let fd = Fd(self.fd.load(Relaxed));
            match fd.identity_and_links() {
                Ok((identity, 0)) if identity == self.identity => {
                    return Err(Error { call: "stat", errno: libc::ENOENT });
                }
                Ok((identity, _)) if identity == self.identity => return Ok(fd),
                _ => {}
            }
            // The number may be the program's now, so it is forgotten and not closed.
            let new = open_high(self.path, self.identity)?;
            if self.fd.compare_exchange(fd.0, new.0, Relaxed, Relaxed).is_ok() {
                return Ok(new);
            }
            close_if(new, self.identity);
        }
    }

    /// Whether `fd` still is the file's.
    pub fn is(&self, fd: Fd) -> bool {
        fd.identity() == Some(self.identity)
    }

    /// In a forked child, closes the parent's descriptor.
    pub fn close(&self) {
        close_if(Fd(self.fd.swap(-1, Relaxed)), self.identity);
    }
}

/// Opens the file again, on a number that is not a standard stream's and that the program is unlikely to get.
fn open_high(path: &Path, identity: Identity) -> sys::Result<Fd> {
    let status = sys::status(path.as_c_str(), false)?;
    if (status.st_dev, status.st_ino) != identity {
        return Err(Error { call: "open", errno: libc::ESTALE });
    }
    let low = Owned::open(path.as_c_str(), libc::O_RDWR)?.keep();
    let fd = match low.duplicate_from(HIGH_DESCRIPTOR) {
        Err(_) if low.0 > 2 => low,
        high => {
            let high = high.or_else(|_| low.duplicate_from(3));
            close_if(low, identity);
            high?
        }
    };
    if fd.identity() == Some(identity) {
        return Ok(fd);
    }
    // The program closed `low` and reused its number before it was copied. Only the copy is ours.
    if fd != low {
        fd.close();
    }
    Err(Error { call: "open", errno: libc::EBADF })
}

fn close_if(fd: Fd, identity: Identity) {
    if fd.identity() == Some(identity) {
        fd.close();
    }
}
