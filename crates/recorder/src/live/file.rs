//! The trace file: creating or joining it, and placing blocks in it.
//!
//! Where the next block goes is counted in the file's mapped header. So a process that can create no file, as after
//! `setuid`, can be a guest in one that it inherited: it adds a block with a header of its own, and marks its other
//! blocks with its number.
#![allow(unsafe_code)]

use std::fmt;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::control::Control;
use super::descriptor::Descriptor;
use super::disk;
use super::folder::Path;
use super::slabs::{Slab, Slabs};
use super::sys::{self, BlockedSignals, Error, Fd, Owned, Page, Space};
use crate::format::block::{self, HEAD_SIZE, Head};
use crate::format::header::{self, Anchor, Header};
use crate::format::{Count, EXTENSION, control};

/// Why a block was not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The limit, in bytes.
    SizeLimit(u64),
    DiskNearlyFull,
    Deleted,
    Failed(Error),
}

impl Refusal {
    /// Whether the same may work once the program has closed something.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::Failed(error) if error.is_passing())
    }

    /// Whether the job's other processes will meet it too.
    pub fn is_about_disk(self) -> bool {
        matches!(self, Self::DiskNearlyFull | Self::Failed(Error { errno: libc::ENOSPC | libc::EDQUOT, .. }))
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SizeLimit(size) => {
                write!(out, "the size limit of {size} bytes was reached (RANGEMARK_MAX_SIZE)")
            }
            Self::DiskNearlyFull => out.write_str("the disk is nearly full"),
            Self::Deleted => out.write_str("the trace was deleted"),
            Self::Failed(error) => error.fmt(out),
        }
    }
}

pub struct File {
    pub descriptor: Descriptor,
    /// The file's own header, which all its writers share.
    shared: Page,
    /// This process's: the same page, unless it is a guest.
    header: Page,
    /// 0 unless it is a guest.
    guest: u32,
    pub control: Control,
    pub max_size: u64,
    pub ring_size: u64,
    slabs: Slabs,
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
        shield: &BlockedSignals,
    ) -> sys::Result<Self> {
        let first = create_new(path, about)?;
        // The lock comes first, so that a reader who finds a header never takes a live process for dead.
        first.lock_for_life();
        let fixed = about.encode_fixed();
        first.write_at([&fixed, &sys::zeros()[..header::SPARE_COPY - fixed.len()]], 0, shield)?;
        first.write_at([&fixed, &[]], header::SPARE_COPY as u64, shield)?;
        let status = first.status()?;
        // Children inherit descriptors and mappings, and must not keep the lock through them.
        drop(first);
        control.charge(header::SIZE as u64, u64::MAX);
        Self::on(Descriptor::open(path, (status.st_dev, status.st_ino))?, control, max_size)
    }

    fn on(descriptor: Descriptor, control: Control, max_size: u64) -> sys::Result<Self> {
        let shared = Page::map(descriptor.get()?)?;
        Ok(Self {
            descriptor,
            shared,
            header: shared,
            guest: 0,
            control,
            max_size,
            ring_size: shared.long(header::RING_SIZE).load(Relaxed),
            slabs: Slabs::new(),
            allowance: AtomicU64::new(0),
            anchors: AtomicU64::new(0),
        })
    }

    /// Becomes a guest in another process's file.
    pub fn join(
        descriptor: Descriptor,
        about: &Header<'_>,
        paused: bool,
        max_size: u64,
        shield: &BlockedSignals,
    ) -> Result<Self, Refusal> {
        let mut file = Self::on(descriptor, Control::on(Page::private()?, paused), max_size)?;
        file.guest = file.shared.long(header::GUESTS).fetch_add(1, Relaxed) as u32 + 1;
        file.fd()?.lock_byte(file.guest.into());
        let head = file.map_block(block::GUEST, HEAD_SIZE + header::SIZE + control::SIZE, shield)?;
        // SAFETY: the block's body is two pages, which stay mapped and which no other process uses.
        let pages = [0, header::SIZE].map(|offset| unsafe { Page::at(head.add(HEAD_SIZE + offset)) });
        (file.header, file.control) = (pages[0], Control::on(pages[1], paused));
        let fixed = Header { ring_size: file.ring_size, ..*about }.encode_fixed();
        for offset in (0..fixed.len()).step_by(8) {
            file.header.long(offset).store(crate::format::u64_at(&fixed, offset).unwrap_or(0), Relaxed);
        }
        Ok(file)
    }

    pub fn is_guest(&self) -> bool {
        self.guest != 0
    }

    pub fn fd(&self) -> Result<Fd, Refusal> {
        self.descriptor.get().map_err(|error| match error.errno {
            // A guest may be unable to see the file by its path.
            libc::ENOENT if self.is_guest() => Refusal::Failed(Error { errno: libc::EBADF, ..error }),
            libc::ENOENT => Refusal::Deleted,
            _ => Refusal::Failed(error),
        })
    }

    /// Checks `size` more bytes against the size limit and the disk.
    fn admit(&self, size: u64) -> Result<(), Refusal> {
        if !self.control.charge(size, self.max_size) {
            return Err(Refusal::SizeLimit(self.max_size));
        }
        self.check_disk(size)
    }

    fn check_disk(&self, size: u64) -> Result<(), Refusal> {
        if self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(size)).is_ok() {
            return Ok(());
        }
        let spare = disk::spare_bytes(Space::of_file(self.fd()?));
        let spare = spare.checked_sub(size).ok_or(Refusal::DiskNearlyFull)?;
        // A thousand other processes may each be using up an allowance of their own.
        self.allowance.store((spare / 1024).min(64 << 20), Relaxed);
        Ok(())
    }

    /// Takes `size` bytes at the end of the file, and gives their offset, a multiple of `alignment`.
    fn reserve(&self, size: u64, alignment: u64) -> u64 {
        let after_ring = header::SIZE as u64 + self.ring_size;
        let place = |appended: u64| (after_ring + appended).next_multiple_of(alignment);
        let grow = |appended: u64| Some(place(appended) + size - after_ring);
        let (Ok(before) | Err(before)) =
            self.shared.long(header::APPENDED).fetch_update(Relaxed, Relaxed, grow);
        place(before)
    }

    fn write(&self, head: Head, body: &[u8], offset: u64, shield: &BlockedSignals) -> Result<(), Refusal> {
        let head = Head { guest: self.guest, ..head }.sealed(body).encode();
        let attempt = || Ok(self.fd()?.write_at([&head, body], offset, shield)?);
        // Another thread of the program may close the descriptor between the check and the write.
        (0..3).fold(attempt(), |result, _| match result {
            Err(Refusal::Failed(Error { errno: libc::EBADF, .. })) => attempt(),
            done => done,
        })?;
        self.shared.long(header::WRITTEN).fetch_max(offset + (HEAD_SIZE + body.len()) as u64, Release);
        Ok(())
    }

    /// Adds a block for good.
    pub fn append(&self, head: Head, body: &[u8], shield: &BlockedSignals) -> Result<(), Refusal> {
        // With no descriptor, nothing is charged or reserved.
        self.fd()?;
        self.admit((HEAD_SIZE + body.len()) as u64)?;
        self.append_unchecked(head, body, shield)
    }

    /// Adds a small block even past the limits, to say why recording stopped.
    pub fn append_unchecked(&self, head: Head, body: &[u8], shield: &BlockedSignals) -> Result<(), Refusal> {
        self.write(head, body, self.reserve((HEAD_SIZE + body.len()) as u64, 4), shield)
    }

    /// Adds a block of events: in the flight recorder, over the oldest ones.
    pub fn add_events(&self, head: Head, body: &[u8], shield: &BlockedSignals) -> Result<(), Refusal> {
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
        let cursor = self.shared.long(header::RING_CURSOR);
        let (Ok(before) | Err(before)) =
            cursor.fetch_update(Relaxed, Relaxed, |cursor| Some(place(cursor) + size));
        if place(before) < self.ring_size {
            self.check_disk(size)?;
        }
        self.write(head, body, header::SIZE as u64 + place(before) % self.ring_size, shield)
    }

    /// Adds a zeroed block of `size` bytes, a multiple of 64, that stays mapped for good. Gives its head.
    pub fn map_block(&self, kind: u16, size: usize, shield: &BlockedSignals) -> Result<NonNull<u8>, Refusal> {
        self.check_disk(size as u64)?;
        let Slab { memory, offset, .. } = self.slabs.take(size, |size| self.map_slab(size))?;
        let head = Head { kind, length: (size - HEAD_SIZE) as u32, guest: self.guest, ..Head::default() };
        self.fd()?.fill(&head.encode(), offset, size, shield)?;
        self.shared.long(header::WRITTEN).fetch_max(offset + size as u64, Release);
        Ok(memory)
    }

    /// Reserves and maps a part of the file, which has no disk space yet.
    fn map_slab(&self, size: usize) -> Result<Slab, Refusal> {
        let (fd, page) = (self.fd()?, sys::page_size() as u64);
        let end = header::SIZE as u64 + self.ring_size + self.shared.long(header::APPENDED).load(Relaxed);
        if !self.control.charge(end.next_multiple_of(page) - end + size as u64, self.max_size) {
            return Err(Refusal::SizeLimit(self.max_size));
        }
        let offset = self.reserve(size as u64, page);
        let memory = fd.map_shared(offset, size)?;
        // A mapping is written to for a long time, so make sure that it is of our file.
        if !self.descriptor.is(fd) {
            return Err(Error { call: "mmap", errno: libc::EBADF }.into());
        }
        Ok(Slab { memory, offset, size })
    }

    pub fn counter(&self, what: Count) -> &'static AtomicU64 {
        self.header.long(header::COUNTS + 8 * what as usize)
    }

    pub fn count(&self, what: Count, more: u64) {
        self.counter(what).fetch_add(more, Relaxed);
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
