//! A thread's buffer: a mapped part of the file that holds one block of events in the making.
//!
//! ```text
//! │ head of the BUFFER block │ head of the EVENTS block │ whole records │ being written │ stale │
//!                            ▲    `length`, `sequence`  │◄── length ───►│
//!                       ThreadBuffer                    │◄──────────── capacity ──────────────►│
//! ```
//!
//! One thread writes to a buffer. A reader may copy it at any moment, and the process may be killed at any instruction.
//! Two fields of the inner head make both safe, with no lock and no system call.
//!
//! **The length covers whole records only.** The owner writes a record past the length, and then raises the length with
//! a release store. A kill before that store loses a record whose call had not returned. A kill after it loses nothing,
//! because the mapping is the file.
//!
//! **The sequence number is 0 whenever the buffer is not one whole block.** To reuse a buffer, the owner:
//!
//! 1. writes the block to its place in the file, so that for a moment it is in both;
//! 2. [clears](ThreadBuffer::clear) the sequence number;
//! 3. [stores the next block's head](ThreadBuffer::reset), and writes the records that every block starts with;
//! 4. [publishes](ThreadBuffer::publish) the new sequence number.
//!
//! So this is a sequence lock: a reader that sees the same number before and after copying has copied one block. It
//! also knows by that number which block it has found twice.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use rangemark_format::Encoder;
use rangemark_format::block::{self, BlockHead, HEAD_SIZE};

use crate::sync::store_bytes;

/// Points to the inner head. The capacity is kept by the owner, since the file could be changed from outside.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct ThreadBuffer(NonNull<u8>);

impl ThreadBuffer {
    /// Bytes of a buffer that are not for records: its two heads.
    pub const OVERHEAD: usize = 2 * HEAD_SIZE;

    /// # Safety
    /// `body` must be that of a new [`BUFFER`](block::BUFFER) block: aligned for a `u64`, longer than a head, and
    /// mapped for good.
    pub unsafe fn at(body: NonNull<u8>) -> Self {
        Self(body)
    }

    fn head(self) -> &'static [AtomicU64; HEAD_SIZE / 8] {
        // SAFETY: the head is aligned and mapped for good, and is only ever accessed atomically.
        unsafe { self.0.cast().as_ref() }
    }

    fn sequence_field(self) -> &'static AtomicU64 {
        &self.head()[block::SEQUENCE / 8]
    }

    #[inline(always)]
    fn length_field(self) -> &'static AtomicU32 {
        let field = self.0.as_ptr().wrapping_add(block::LENGTH).cast();
        // SAFETY: it is an aligned field of the head, which is mapped for good.
        unsafe { AtomicU32::from_ptr(field) }
    }

    #[inline(always)]
    fn record_bytes(self, offset: usize) -> *mut u8 {
        self.0.as_ptr().wrapping_add(HEAD_SIZE + offset)
    }

    /// Bytes of whole records. Check it against the capacity before use, since it is read from the file.
    #[inline(always)]
    pub fn length(self) -> u32 {
        self.length_field().load(Relaxed)
    }

    /// The whole records.
    ///
    /// # Safety
    /// `capacity` must be the buffer's own, and the buffer must not be reset while the slice is in use.
    pub unsafe fn records<'a>(self, capacity: u32) -> &'a [u8] {
        let length = self.length().min(capacity);
        // SAFETY: the bytes are within the capacity, and until a reset the owner writes only past them.
        unsafe { std::slice::from_raw_parts(self.record_bytes(0), length as usize) }
    }

    /// Tells readers that the buffer holds nothing.
    pub fn clear(self) {
        self.sequence_field().store(0, Relaxed);
        // No later store may be seen before this one.
        fence(Release);
    }

    /// Starts an empty block in place of the last. Readers ignore it until it is [published](Self::publish).
    pub fn reset(self, head: &BlockHead) {
        self.clear();
        // The head's checksum covers the sequence number that it will have.
        let mut bytes = head.encode();
        bytes[block::SEQUENCE..block::SEQUENCE + 8].copy_from_slice(&[0; 8]);
        store_bytes(self.head(), &bytes);
    }

    /// Shows readers the block that was started with this head.
    pub fn publish(self, head: &BlockHead) {
        // A reader that sees the number must see the head and the first records.
        self.sequence_field().store(head.sequence, Release);
    }

    /// A cursor at `offset` among the records.
    ///
    /// # Safety
    /// The caller must own the buffer, and must not move the cursor past its capacity.
    #[inline(always)]
    pub unsafe fn cursor(self, offset: u32) -> BufferCursor {
        BufferCursor { buffer: self, offset: offset as usize }
    }
}

/// Writes records without checking for room, which was done before it was [made](ThreadBuffer::cursor). Dropped without
/// a [`commit`](Self::commit), it leaves the block as it was.
pub(crate) struct BufferCursor {
    buffer: ThreadBuffer,
    offset: usize,
}

impl BufferCursor {
    /// Makes what was written part of the block.
    #[inline(always)]
    pub fn commit(self) {
        // A reader that sees the new length must see the records before it.
        self.buffer.length_field().store(self.offset as u32, Release);
    }
}

impl Encoder for BufferCursor {
    #[inline(always)]
    fn offset(&self) -> usize {
        self.offset
    }

    #[inline(always)]
    fn set_word(&mut self, offset: usize, word: u32) {
        // SAFETY: the encoder sets only words that the cursor moves over, and the cursor stays within the capacity.
        unsafe { self.buffer.record_bytes(offset).cast::<u32>().write_unaligned(word) };
    }

    #[inline(always)]
    fn skip_word(&mut self) {
        self.offset += 4;
    }

    #[inline(always)]
    fn word(&mut self, word: u32) {
        self.set_word(self.offset, word);
        self.offset += 4;
    }

    #[inline(always)]
    fn long(&mut self, long: u64) {
        // SAFETY: the cursor moves over these eight bytes, and it stays within the capacity.
        unsafe { self.buffer.record_bytes(self.offset).cast::<u64>().write_unaligned(long) };
        self.offset += 8;
    }

    #[inline]
    fn padded(&mut self, bytes: &[u8]) {
        let size = bytes.len().next_multiple_of(4);
        if size > 0 {
            self.set_word(self.offset + size - 4, 0);
        }
        // SAFETY: the cursor moves over these bytes within the capacity. They are past the length, where no slice of
        // records reaches, so the source does not overlap them.
        unsafe {
            self.buffer.record_bytes(self.offset).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
        self.offset += size;
    }
}
