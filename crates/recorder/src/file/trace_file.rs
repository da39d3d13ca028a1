//! The trace file: creating or joining it, and placing blocks in it.
//!
//! ```text
//! │ header │ ring, in a flight recorder │ blocks that are appended ...
//!   mapped   blocks of events, over       names, notes and events are written with one call each;
//!            the oldest                   buffers and tables of open tasks are mapped
//! ```
//!
//! A thread takes its place in the file by moving a counter, and then writes there, so threads never wait for each
//! other's writes. The counters are in the mapped header. So a process that can create no file, as after `setuid`, can
//! be a guest in one that it inherited: it adds a block with a header of its own, and marks its other blocks with its
//! number.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rangemark_format::block::{self, BlockHead, HEAD_SIZE};
use rangemark_format::header::{self, Anchor, Header};
use rangemark_format::{Count, EXTENSION, control};

use super::control::ControlPage;
use super::descriptor::Descriptor;
use super::error::WriteError;
use super::page::SharedPage;
use super::slabs::{Slab, SlabAllocator};
use crate::disk;
use crate::folder::PathText;
use crate::sync::store_bytes;
use crate::sys::{self, BlockedSignals, Fd, OpenFile, OpenMode, OsError, OsErrorKind, OsResult};

/// The most that is written without looking at the disk's free space again.
const MAX_ALLOWANCE: u64 = 64 << 20;
/// How often a write is tried again because another thread of the program closed the descriptor under it.
const MAX_RETRIES: u32 = 3;
/// How many names are tried for a new file.
const MAX_NAMES: u32 = 100_000;

pub(crate) struct TraceFile {
    pub descriptor: Descriptor,
    /// The header at the start of the file, whose counters all its writers share.
    file_header: SharedPage,
    /// This process's header: the same page, unless it is a guest.
    own_header: SharedPage,
    /// 0 unless it is a guest.
    guest_number: u32,
    pub control: ControlPage,
    pub max_size: u64,
    /// 0 unless it is a flight recorder.
    pub ring_size: u64,
    slabs: SlabAllocator,
    /// Bytes that may be written before the disk's free space is looked at again.
    allowance: AtomicU64,
    /// Bytes that threads are about to write, and that the disk's free space may not show yet.
    under_way: AtomicU64,
    anchors_added: AtomicU64,
}

/// Bytes that count as under way until this is dropped.
struct DiskClaim<'a> {
    under_way: &'a AtomicU64,
    size: u64,
}

impl Drop for DiskClaim<'_> {
    fn drop(&mut self) {
        self.under_way.fetch_sub(self.size, Release);
    }
}

impl TraceFile {
    /// Creates a file under a name that nothing in the folder `path` has, and appends that name to `path`.
    pub fn create(
        path: &'static mut PathText,
        header: &Header<'_>,
        control: ControlPage,
        max_size: u64,
        signals: &BlockedSignals,
    ) -> OsResult<Self> {
        let created = create_with_unused_name(path, header)?;
        // The lock comes first, so that a reader who finds a header never takes a live process for dead.
        created.fd.lock_for_life();
        // The page is written in parts, since the stack may be too small for the whole.
        let fixed = header.encode_fixed();
        created.fd.write_at(&fixed, &sys::zeros()[fixed.len()..header::SPARE_COPY], 0, signals)?;
        created.fd.write_at(&fixed, &[], header::SPARE_COPY as u64, signals)?;
        let id = created.fd.status()?.id;
        // Children inherit descriptors and mappings, and must not keep the lock through them. So those are made anew.
        drop(created);
        control.charge(header::SIZE as u64, u64::MAX);
        Self::new(Descriptor::open(path, id)?, control, max_size)
    }

    fn new(descriptor: Descriptor, control: ControlPage, max_size: u64) -> OsResult<Self> {
        let file_header = SharedPage::of_file(descriptor.get()?)?;
        Ok(Self {
            descriptor,
            file_header,
            own_header: file_header,
            guest_number: 0,
            control,
            max_size,
            ring_size: file_header.long(header::RING_SIZE).load(Relaxed),
            slabs: SlabAllocator::new(),
            allowance: AtomicU64::new(0),
            under_way: AtomicU64::new(0),
            anchors_added: AtomicU64::new(0),
        })
    }

    /// Becomes a guest in another process's file.
    pub fn join(
        descriptor: Descriptor,
        header: &Header<'_>,
        is_paused: bool,
        max_size: u64,
        signals: &BlockedSignals,
    ) -> Result<Self, WriteError> {
        // Adding the block with its own control page already needs one.
        let mut file = Self::new(descriptor, ControlPage::new(SharedPage::unshared()?, is_paused), max_size)?;
        file.guest_number = file.file_header.long(header::GUESTS).fetch_add(1, Relaxed) as u32 + 1;
        file.fd()?.lock_byte(file.guest_number.into());
        let body = file.map_block(block::GUEST, header::SIZE + control::SIZE, signals)?;
        // SAFETY: the body starts with a page that stays mapped, and that no other writer uses.
        file.own_header = unsafe { SharedPage::at(body) };
        // SAFETY: the body is two pages long.
        let second_page = unsafe { body.add(header::SIZE) };
        // SAFETY: that page stays mapped too, and is used only as the control page.
        file.control = ControlPage::new(unsafe { SharedPage::at(second_page) }, is_paused);
        store_bytes(
            file.own_header.longs(0),
            &Header { ring_size: file.ring_size, ..*header }.encode_fixed(),
        );
        Ok(file)
    }

    pub fn is_guest(&self) -> bool {
        self.guest_number != 0
    }

    /// A descriptor that was the file's a moment ago.
    pub fn fd(&self) -> Result<Fd, WriteError> {
        match self.descriptor.get() {
            Ok(fd) => Ok(fd),
            // A guest may be unable to see the file by its path.
            Err(OsError { call, kind: OsErrorKind::NotFound }) if self.is_guest() => {
                Err(WriteError::Os(OsError::new(call, OsErrorKind::BadDescriptor)))
            }
            Err(OsError { kind: OsErrorKind::NotFound, .. }) => Err(WriteError::Deleted),
            Err(error) => Err(WriteError::Os(error)),
        }
    }

    /// Adds a block. It stays for good, except that a flight recorder puts events into its ring, over the oldest.
    pub fn add_block(
        &self,
        head: BlockHead,
        body: &[u8],
        signals: &BlockedSignals,
    ) -> Result<(), WriteError> {
        let size = (HEAD_SIZE + body.len()) as u64;
        if self.ring_size > 0 && head.kind == block::EVENTS {
            let position = self.reserve_in_ring(size);
            // Only the first lap takes new space on the disk.
            let _claim = if position < self.ring_size { Some(self.check_disk(size)?) } else { None };
            return self.write(head, body, header::SIZE as u64 + position % self.ring_size, signals);
        }
        // With no descriptor, nothing is charged or reserved.
        self.fd()?;
        self.charge(size)?;
        let _claim = self.check_disk(size)?;
        self.add_block_past_limits(head, body, signals)
    }

    /// Adds a small block whatever the size limit and the disk's free space, as to say why recording stopped.
    pub fn add_block_past_limits(
        &self,
        head: BlockHead,
        body: &[u8],
        signals: &BlockedSignals,
    ) -> Result<(), WriteError> {
        let offset = self.reserve_at_end((HEAD_SIZE + body.len()) as u64, 4);
        self.write(head, body, offset, signals)
    }

    /// Adds a block that stays mapped for good, and gives its zeroed body. `body_size` is a multiple of 64, and the
    /// body is aligned to that.
    pub fn map_block(
        &self,
        kind: u16,
        body_size: usize,
        signals: &BlockedSignals,
    ) -> Result<NonNull<u8>, WriteError> {
        let size = HEAD_SIZE + body_size;
        let _claim = self.check_disk(size as u64)?;
        let place = self.slabs.take(size, |slab_size| self.map_slab(slab_size))?;
        let head =
            BlockHead { kind, length: body_size as u32, guest: self.guest_number, ..BlockHead::default() };
        let fd = self.fd()?;
        // SAFETY: the place is `size` bytes of a slab, and is this thread's alone.
        unsafe { fd.start_block(place.start, &head.encode(), place.offset, size, signals) }?;
        self.note_written_up_to(place.offset + size as u64);
        // SAFETY: the place has `size` bytes, which start with the head.
        Ok(unsafe { place.start.add(HEAD_SIZE) })
    }

    /// Reserves and maps a part of the file, which may have no disk space yet.
    fn map_slab(&self, size: usize) -> Result<Slab, WriteError> {
        let fd = self.fd()?;
        let page_size = sys::page_size() as u64;
        let end = self.end_of_ring() + self.file_header.long(header::APPENDED).load(Relaxed);
        let padding = end.next_multiple_of(page_size) - end;
        self.charge(padding + size as u64)?;
        let offset = self.reserve_at_end(size as u64, page_size);
        let mapping = fd.map_new(offset, size)?;
        // A mapping is written to for a long time, so make sure that it is of our file.
        if !self.descriptor.is(fd) {
            return Err(WriteError::Os(OsError::new("mmap", OsErrorKind::BadDescriptor)));
        }
        Ok(Slab { start: mapping.leak(), offset, size })
    }

    fn charge(&self, size: u64) -> Result<(), WriteError> {
        if self.control.charge(size, self.max_size) {
            Ok(())
        } else {
            Err(WriteError::SizeLimit(self.max_size))
        }
    }

    /// The claim must be held until the bytes are written.
    fn check_disk(&self, size: u64) -> Result<DiskClaim<'_>, WriteError> {
        let needed = self.under_way.fetch_add(size, Acquire) + size;
        let claim = DiskClaim { under_way: &self.under_way, size };
        let mut allowance = self.allowance.load(Relaxed);
        while allowance >= size {
            match self.allowance.compare_exchange(allowance, allowance - size, Relaxed, Relaxed) {
                Ok(_) => return Ok(claim),
                Err(now) => allowance = now,
            }
        }
        let usable = disk::usable_bytes(self.fd()?.disk_space());
        if usable < needed {
            return Err(WriteError::DiskNearlyFull);
        }
        // A thousand other processes may each be using up an allowance of their own.
        self.allowance.store(MAX_ALLOWANCE.min((usable - needed) / 1024), Relaxed);
        Ok(claim)
    }

    fn end_of_ring(&self) -> u64 {
        header::SIZE as u64 + self.ring_size
    }

    /// Takes `size` bytes at the end of the file, and gives their offset, a multiple of `alignment`.
    fn reserve_at_end(&self, size: u64, alignment: u64) -> u64 {
        let appended = self.file_header.long(header::APPENDED);
        loop {
            let before = appended.load(Relaxed);
            let offset = (self.end_of_ring() + before).next_multiple_of(alignment);
            if appended.compare_exchange(before, offset + size - self.end_of_ring(), Relaxed, Relaxed).is_ok()
            {
                return offset;
            }
        }
    }

    /// Takes `size` bytes of the ring, and gives their position, laps included. A block never wraps: one that would
    /// starts the next lap.
    fn reserve_in_ring(&self, size: u64) -> u64 {
        let cursor = self.file_header.long(header::RING_CURSOR);
        loop {
            let before = cursor.load(Relaxed);
            let would_wrap = before % self.ring_size + size > self.ring_size;
            let position = if would_wrap { before.next_multiple_of(self.ring_size) } else { before };
            if cursor.compare_exchange(before, position + size, Relaxed, Relaxed).is_ok() {
                return position;
            }
        }
    }

    fn write(
        &self,
        head: BlockHead,
        body: &[u8],
        offset: u64,
        signals: &BlockedSignals,
    ) -> Result<(), WriteError> {
        let head = BlockHead { guest: self.guest_number, ..head }.sealed(body).encode();
        let mut retries = 0;
        while let Err(error) = self.write_once(&head, body, offset, signals) {
            let was_closed =
                matches!(error, WriteError::Os(OsError { kind: OsErrorKind::BadDescriptor, .. }));
            if !was_closed || retries == MAX_RETRIES {
                return Err(error);
            }
            retries += 1;
        }
        self.note_written_up_to(offset + (HEAD_SIZE + body.len()) as u64);
        Ok(())
    }

    fn write_once(
        &self,
        head: &[u8],
        body: &[u8],
        offset: u64,
        signals: &BlockedSignals,
    ) -> Result<(), WriteError> {
        Ok(self.fd()?.write_at(head, body, offset, signals)?)
    }

    /// Lets a reader tell a file that was cut from one that ends there.
    fn note_written_up_to(&self, end: u64) {
        self.file_header.long(header::WRITTEN).fetch_max(end, Release);
    }

    pub fn counter(&self, what: Count) -> &'static AtomicU64 {
        &self.own_header.longs(header::COUNTS)[what as usize]
    }

    /// Adds one to a counter.
    pub fn count(&self, what: Count) {
        self.counter(what).fetch_add(1, Relaxed);
    }

    /// Sets one of the header's `STATE_*` bits.
    pub fn set_state(&self, bit: u64) {
        let state = self.own_header.long(header::STATE);
        // Every annotation of a paused program comes here, and a load leaves the cache line shared.
        if state.load(Relaxed) & bit == 0 {
            state.fetch_or(bit, Relaxed);
        }
    }

    /// The first anchors fill half the slots for good, and the newest take turns in the other half.
    pub fn add_anchor(&self, anchor: Anchor) {
        const HALF: usize = header::ANCHOR_SLOTS / 2;
        let number = self.anchors_added.fetch_add(1, Relaxed) as usize;
        let slot = if number < HALF { number } else { HALF + number % HALF };
        let place = self.own_header.longs(header::ANCHORS + slot * Anchor::SIZE);
        let words = anchor.encode();
        for index in 0..words.len() {
            place[index].store(words[index], Relaxed);
        }
    }
}

/// Appends `PROGRAM-HOST-PID[-rankN][.N].rmk` to the folder `path`, and creates that file.
fn create_with_unused_name(path: &mut PathText, header: &Header<'_>) -> OsResult<OpenFile> {
    path.push(b"/");
    path.push_file_name(header.program);
    path.push(b"-");
    path.push_file_name(header.host);
    path.print(format_args!("-{}", header.pid));
    if let Some(rank) = header.rank {
        path.print(format_args!("-rank{rank}"));
    }
    let stem_length = path.as_bytes().len();
    for number in 1..MAX_NAMES {
        if number > 1 {
            path.truncate(stem_length);
            path.print(format_args!(".{number}"));
        }
        path.push(b".");
        path.push(EXTENSION.as_bytes());
        if path.is_cut() {
            return Err(OsError::new("open", OsErrorKind::NameTooLong));
        }
        match OpenFile::open(path.as_c_str(), OpenMode::CreateNew) {
            Err(OsError { kind: OsErrorKind::AlreadyExists, .. }) => {}
            result => return result,
        }
    }
    Err(OsError::new("open", OsErrorKind::AlreadyExists))
}
