//! The trace file: creating it, placing blocks in it, and noticing when that has become unsafe or useless.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU64};

use super::control::Control;
use super::folder::Path;
use super::sys::{self, Error, Fd, Owned, Page, Shield};
use crate::format::block::{HEAD_SIZE, Head};
use crate::format::header::{self, Anchor, Header};
use crate::format::{Count, EXTENSION};

/// Far above the numbers that a program gets after closing everything, yet inside the kernel's first
/// table of descriptors: growing that stalls a threaded process for milliseconds.
const HIGH_DESCRIPTOR: i32 = 63;

/// Why a block was not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    SizeLimit,
    DiskNearlyFull,
    Deleted,
    Failed(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub struct File {
    pub path: &'static Path,
    identity: (u64, u64),
    fd: AtomicI32,
    header: Page,
    control: Control,
    max_size: u64,
    pub ring_size: u64,
    /// Where the next block goes.
    end: AtomicU64,
    /// Bytes that may be written before the disk's free space is looked at again.
    allowance: AtomicU64,
    anchors: AtomicU64,
}

impl File {
    /// Creates a file under a name that nothing in the folder `path` has, and appends that name to `path`.
    pub fn create(
        path: &'static mut Path,
        about: &Header<'_>,
        control: Control,
        max_size: u64,
        shield: &Shield,
    ) -> sys::Result<Self> {
        let first = create_new(path, about)?;
        // The lock comes first, so that a reader who finds a header never takes a live process for dead.
        first.lock_for_life();
        let fixed = about.encode_fixed();
        first.write_at([&fixed, &sys::zeros()[..header::SPARE_COPY - fixed.len()]], 0, shield)?;
        first.write_at([&fixed, &[]], header::SPARE_COPY as u64, shield)?;
        let status = first.status()?;
        let identity = (status.st_dev, status.st_ino);
        // Children inherit descriptors and mappings, and must not keep the lock through them.
        drop(first);
        let fd = open_high(path, identity)?;
        control.charge(header::SIZE as u64, u64::MAX);
        Ok(Self {
            path,
            identity,
            fd: AtomicI32::new(fd.0),
            header: Page::map(fd)?,
            control,
            max_size,
            ring_size: about.ring_size,
            end: AtomicU64::new(header::SIZE as u64 + about.ring_size),
            allowance: AtomicU64::new(0),
            anchors: AtomicU64::new(0),
        })
    }

    /// Our descriptor, opened anew if the program has closed it.
    pub fn descriptor(&self) -> Result<Fd, Refusal> {
        loop {
            let fd = Fd(self.fd.load(Relaxed));
            match fd.status() {
                Ok(status) if (status.st_dev, status.st_ino) == self.identity => {
                    return if status.st_nlink == 0 { Err(Refusal::Deleted) } else { Ok(fd) };
                }
                // The number may be the program's now, so it is forgotten and not closed.
                _ => match open_high(self.path, self.identity) {
                    Err(Error { errno: libc::ENOENT, .. }) => return Err(Refusal::Deleted),
                    Err(error) => return Err(error.into()),
                    Ok(new) if self.fd.compare_exchange(fd.0, new.0, Relaxed, Relaxed).is_ok() => {
                        return Ok(new);
                    }
                    Ok(spare) => close_if(spare, self.identity),
                },
            }
        }
    }

    /// In a forked child, closes the parent's descriptor.
    pub fn disown(&self) {
        close_if(Fd(self.fd.swap(-1, Relaxed)), self.identity);
    }

    /// Checks `size` more bytes against the size limit and the disk.
    fn admit(&self, fd: Fd, size: u64) -> Result<(), Refusal> {
        if !self.control.charge(size, self.max_size) {
            return Err(Refusal::SizeLimit);
        }
        self.check_disk(fd, size)
    }

    fn check_disk(&self, fd: Fd, size: u64) -> Result<(), Refusal> {
        if self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(size)).is_ok() {
            return Ok(());
        }
        // Some file systems give no figures. A write will still tell when they are full.
        let (available, total) = fd.space().ok().filter(|space| space.1 > 0).unwrap_or((u64::MAX, 0));
        let left_for_others = (total / 20).min(256 << 20);
        let spare = available.checked_sub(left_for_others + size).ok_or(Refusal::DiskNearlyFull)?;
        self.allowance.store((spare / 16).min(64 << 20), Relaxed);
        Ok(())
    }

    fn write(&self, head: Head, body: &[u8], offset: u64, shield: &Shield) -> Result<(), Refusal> {
        let head = head.sealed(body).encode();
        let attempt = || Ok(self.descriptor()?.write_at([&head, body], offset, shield)?);
        // Another thread of the program may close the descriptor between the check and the write.
        (0..3).fold(attempt(), |result, _| match result {
            Err(Refusal::Failed(Error { errno: libc::EBADF, .. })) => attempt(),
            done => done,
        })?;
        self.header.long(header::WRITTEN).fetch_max(offset + (HEAD_SIZE + body.len()) as u64, Release);
        Ok(())
    }

    /// Adds a block for good.
    pub fn append(&self, head: Head, body: &[u8], shield: &Shield) -> Result<(), Refusal> {
        self.admit(self.descriptor()?, (HEAD_SIZE + body.len()) as u64)?;
        self.append_unchecked(head, body, shield)
    }

    /// Adds a small block even past the limits, to say why recording stopped.
    pub fn append_unchecked(&self, head: Head, body: &[u8], shield: &Shield) -> Result<(), Refusal> {
        self.write(head, body, self.end.fetch_add((HEAD_SIZE + body.len()) as u64, Relaxed), shield)
    }

    /// Adds a block of events: in the flight recorder, over the oldest ones.
    pub fn add_events(&self, head: Head, body: &[u8], shield: &Shield) -> Result<(), Refusal> {
        if self.ring_size == 0 {
            return self.append(head, body, shield);
        }
        let size = (HEAD_SIZE + body.len()) as u64;
        // A block never wraps: one that would starts the next lap.
        let place = |cursor: u64| {
            if cursor % self.ring_size + size > self.ring_size {
                cursor.next_multiple_of(self.ring_size)
            } else {
                cursor
            }
        };
        let cursor = self.header.long(header::RING_CURSOR);
        let (Ok(before) | Err(before)) =
            cursor.fetch_update(Relaxed, Relaxed, |cursor| Some(place(cursor) + size));
        if place(before) < self.ring_size {
            self.check_disk(self.descriptor()?, size)?;
        }
        self.write(head, body, header::SIZE as u64 + place(before) % self.ring_size, shield)
    }

    /// Adds a zeroed block of `size` bytes, a multiple of the page size, and maps it. Gives its head.
    pub fn map_block(&self, kind: u16, size: usize, shield: &Shield) -> Result<NonNull<u8>, Refusal> {
        let fd = self.descriptor()?;
        let aligned = |end: u64| end.next_multiple_of(sys::page_size() as u64);
        let end = self.end.load(Relaxed);
        self.admit(fd, aligned(end) - end + size as u64)?;
        let (Ok(end) | Err(end)) =
            self.end.fetch_update(Relaxed, Relaxed, |end| Some(aligned(end) + size as u64));
        let offset = aligned(end);
        fd.fill(offset, size, shield)?;
        let head = Head { kind, length: (size - HEAD_SIZE) as u32, ..Head::default() };
        let fd = self.descriptor()?;
        fd.write_at([&head.encode(), &[]], offset, shield)?;
        self.header.long(header::WRITTEN).fetch_max(offset + size as u64, Release);
        let mapping = fd.map_shared(offset, size)?;
        // A mapping is written to for a long time, so make sure that it is of our file.
        if fd.identity() == Some(self.identity) {
            Ok(mapping)
        } else {
            Err(Error { call: "mmap", errno: libc::EBADF }.into())
        }
    }

    /// How large one thread's buffer should get, so that buffers are a small part of what may be kept.
    pub fn budget_per_buffer(&self) -> u64 {
        (if self.ring_size == 0 { self.max_size } else { self.ring_size }) / 16
    }

    pub fn count(&self, what: Count, more: u64) {
        self.header.long(header::COUNTS + 8 * what as usize).fetch_add(more, Relaxed);
    }

    pub fn set_state(&self, bit: u64) {
        let state = self.header.long(header::STATE);
        if state.load(Relaxed) & bit == 0 {
            state.fetch_or(bit, Relaxed);
        }
    }

    /// Keeps the first anchors for good, and the newest in the other half of the slots.
    pub fn add_anchor(&self, anchor: Anchor) {
        let (number, half) = (self.anchors.fetch_add(1, Relaxed) as usize, header::ANCHOR_SLOTS / 2);
        let slot = if number < half { number } else { half + number % half };
        for (index, word) in anchor.encode().into_iter().enumerate() {
            self.header.long(header::ANCHORS + slot * Anchor::SIZE + index * 8).store(word, Relaxed);
        }
    }
}

fn create_new(path: &mut Path, about: &Header<'_>) -> sys::Result<Owned> {
    path.push(b"/");
    path.push_file_name(about.program);
    path.push(b"-");
    path.push_file_name(about.host);
    path.print(format_args!("-{}", about.pid));
    if let Some(rank) = about.rank {
        path.print(format_args!("-rank{rank}"));
    }
    let stem = path.as_bytes().len();
    for copy in 1..100_000 {
        if copy > 1 {
            path.truncate(stem);
            path.print(format_args!(".{copy}"));
        }
        path.print(format_args!(".{EXTENSION}"));
        if path.is_cut() {
            return Err(Error { call: "open", errno: libc::ENAMETOOLONG });
        }
        match Owned::open(path.as_c_str(), libc::O_RDWR | libc::O_CREAT | libc::O_EXCL) {
            Err(Error { errno: libc::EEXIST, .. }) => {}
            result => return result,
        }
    }
    Err(Error { call: "open", errno: libc::EEXIST })
}

/// Opens the file again, on a number that is not a standard stream's and that the program is unlikely to get.
fn open_high(path: &Path, identity: (u64, u64)) -> sys::Result<Fd> {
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

fn close_if(fd: Fd, identity: (u64, u64)) {
    if fd.identity() == Some(identity) {
        fd.close();
    }
}
