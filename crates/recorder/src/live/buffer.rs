//! A thread's buffer: a mapped part of the file that holds one block in the making.
//!
//! The owner writes a record past the block's length and then raises the length, so whoever reads
//! the file, now or after a kill, sees whole records only. To reuse the buffer it writes the block
//! to the file, clears the sequence number, and starts the next. A reader that sees the same
//! sequence number before and after copying has copied one block.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, fence};

use super::file::{File, Refusal};
use super::sys::BlockedSignals;
use crate::format::block::{self, HEAD_SIZE, Head};
use crate::format::{record, u32_at};

/// Bytes of a buffer that are not for records: its own head, and that of its block.
pub const HEADS: usize = 2 * HEAD_SIZE;

/// The head of the inner block, which follows the buffer's own head.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Buffer(NonNull<u8>);

impl Buffer {
    /// Adds a buffer to the file, with room for `capacity` bytes of records. It stays mapped for good.
    pub fn create(capacity: usize, file: &File, shield: &BlockedSignals) -> Result<Self, Refusal> {
        let outer = file.map_block(block::BUFFER, HEADS + capacity, shield)?;
        // SAFETY: the block has two heads.
        Ok(Self(unsafe { outer.add(HEAD_SIZE) }))
    }

    #[inline(always)]
    fn length_word(&self) -> &AtomicU32 {
        // SAFETY: an aligned field of the mapped head.
        unsafe { self.0.add(block::LENGTH).cast().as_ref() }
    }

    fn head_long(&self, offset: usize) -> &AtomicU64 {
        debug_assert!(offset % 8 == 0 && offset < HEAD_SIZE);
        // SAFETY: callers name aligned fields of the mapped head.
        unsafe { self.0.add(offset).cast().as_ref() }
    }

    /// Bytes of whole records.
    #[inline(always)]
    pub fn length(self) -> u32 {
        self.length_word().load(Relaxed)
    }

    /// The records so far.
    ///
    /// # Safety
    /// `capacity` must be the buffer's own, and nothing may write to it while the slice is used.
    pub unsafe fn body<'a>(self, capacity: u32) -> &'a [u8] {
        // SAFETY: within the mapping, by the caller's promise.
        unsafe {
            std::slice::from_raw_parts(self.0.add(HEAD_SIZE).as_ptr(), self.length().min(capacity) as usize)
        }
    }

    /// Tells readers that the buffer holds nothing.
    pub fn clear(self) {
        self.head_long(block::SEQUENCE).store(0, Relaxed);
        // No later store may be seen before this one.
        fence(Release);
    }

    /// Starts a block in place of the last, with the records that `prologue` writes.
    ///
    /// # Safety
    /// Those must fit.
    pub unsafe fn start(self, head: Head, prologue: impl FnOnce(&mut Out)) {
        self.clear();
        let bytes = head.encode();
        for offset in (0..HEAD_SIZE).step_by(8).filter(|&offset| offset != block::SEQUENCE) {
            self.head_long(offset).store(crate::format::u64_at(&bytes, offset).unwrap_or(0), Relaxed);
        }
        // SAFETY: the caller's promise.
        let mut out = unsafe { self.out(0) };
        prologue(&mut out);
        out.commit();
        self.head_long(block::SEQUENCE).store(head.sequence, Release);
    }

    /// A writer at the offset `length` in the body.
    ///
    /// # Safety
    /// The caller must own the buffer, and write no more than fits.
    #[inline(always)]
    pub unsafe fn out(self, length: u32) -> Out {
        Out { buffer: self, at: length as usize }
    }
}

/// An inline name, as its record has it.
#[derive(Clone, Copy)]
pub struct NameText<'a> {
    /// The id of its domain or site.
    pub scope: u32,
    pub text: &'a [u8],
}

impl<'a> NameText<'a> {
    /// Reads the record at `offset` in a block's body.
    pub fn read(body: &'a [u8], offset: u32) -> Option<Self> {
        let record = body.get(offset as usize..)?;
        let (scope, length) = (u32_at(record, 4)?, u32_at(record, 8)?);
        Some(Self { scope, text: record.get(12..)?.get(..length as usize)? })
    }

    /// Bytes of its record.
    pub fn size(self) -> usize {
        record::name_text_size(self.text)
    }

    /// Writes its record, if that ends by the offset `end`, and gives the record's offset.
    pub fn write(self, out: &mut Out, end: usize) -> Option<u32> {
        let offset = out.offset();
        if offset + self.size() > end {
            return None;
        }
        out.pair(record::first_word(record::NAME_TEXT, false, self.size() / 4 - 1), self.scope);
        out.text(self.text);
        Some(offset as u32)
    }
}

/// Writes words into room that was checked when it was made.
pub struct Out {
    buffer: Buffer,
    at: usize,
}

impl Out {
    #[inline(always)]
    fn put<T>(&mut self, at: usize, value: T) {
        // SAFETY: the promise made to `Buffer::out`.
        unsafe { self.buffer.0.add(HEAD_SIZE + at).cast().write_unaligned(value) };
    }

    #[inline(always)]
    pub fn word(&mut self, word: u32) {
        self.put(self.at, word);
        self.at += 4;
    }

    #[inline(always)]
    pub fn pair(&mut self, first: u32, second: u32) {
        self.word(first);
        self.word(second);
    }

    #[inline(always)]
    pub fn long(&mut self, long: u64) {
        self.put(self.at, long);
        self.at += 8;
    }

    /// A word with the length, then the bytes, padded with zeros.
    #[inline]
    pub fn text(&mut self, text: &[u8]) {
        self.word(text.len() as u32);
        self.padded(text);
    }

    #[inline]
    fn padded(&mut self, text: &[u8]) {
        let padded = text.len().next_multiple_of(4);
        if padded > 0 {
            self.put(self.at + padded - 4, 0u32);
        }
        // SAFETY: the promise made to `Buffer::out`; the caller's text is not in the buffer.
        unsafe {
            self.buffer
                .0
                .add(HEAD_SIZE + self.at)
                .as_ptr()
                .copy_from_nonoverlapping(text.as_ptr(), text.len())
        };
        self.at += padded;
    }

    /// The offset of the next word.
    #[inline(always)]
    pub fn offset(&self) -> usize {
        self.at
    }

    /// Skips a word, for [`fill`](Self::fill).
    #[inline(always)]
    pub fn placeholder(&mut self) -> Placeholder {
        self.at += 4;
        Placeholder(self.at)
    }

    /// Sets a skipped word, given how many were written since.
    #[inline(always)]
    pub fn fill(&mut self, place: Placeholder, word: impl FnOnce(usize) -> u32) {
        self.put(place.0 - 4, word((self.at - place.0) / 4));
    }

    /// Makes what was written part of the block.
    #[inline(always)]
    pub fn commit(self) {
        // A reader that sees the new length must see the records before it.
        self.buffer.length_word().store(self.at as u32, Release);
    }
}

/// The offset after a skipped word.
pub struct Placeholder(usize);

impl crate::format::Encoder for Out {
    #[inline(always)]
    fn offset(&self) -> usize {
        self.at
    }

    #[inline(always)]
    fn word(&mut self, word: u32) {
        Out::word(self, word);
    }

    #[inline]
    fn padded(&mut self, bytes: &[u8]) {
        Out::padded(self, bytes);
    }

    #[inline(always)]
    fn set_word(&mut self, offset: usize, word: u32) {
        self.put(offset, word);
    }

    #[inline(always)]
    fn skip_word(&mut self) {
        self.at += 4;
    }

    #[inline(always)]
    fn long(&mut self, long: u64) {
        Out::long(self, long);
    }
}
