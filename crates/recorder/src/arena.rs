//! Memory for what lives for good: names, and what a program registers.
//!
//! It comes from mapped chunks that are handed out by moving one counter, so it takes no lock and never calls
//! `malloc`, which may be the caller.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::sync::AtomicRef;
use crate::sys::{self, KeepErrno, Mapping};

/// The unit in which an [`Arena`] grows.
const CHUNK_BYTES: usize = 1 << 20;
const CHUNK_CAPACITY: usize = CHUNK_BYTES - size_of::<ChunkHead>();

/// The start of a chunk. All zeros is valid.
struct ChunkHead {
    /// Bytes handed out, or asked for in vain, after this struct.
    used: AtomicUsize,
    older: AtomicRef<ChunkHead>,
}

/// An allocator that never frees.
pub struct Arena {
    newest: AtomicRef<ChunkHead>,
    chunks: AtomicUsize,
    max_bytes: usize,
    resident_bytes: Option<usize>,
}

impl Arena {
    /// One that maps no more than `max_bytes`.
    pub const fn new(max_bytes: usize) -> Self {
        Self { newest: AtomicRef::new(), chunks: AtomicUsize::new(0), max_bytes, resident_bytes: None }
    }

    /// One in which only the newest `resident_bytes` take memory. What is older turns to zeros, and its addresses
    /// are never used again. So it suits only [`allocate`](Self::allocate).
    pub const fn expiring(max_bytes: usize, resident_bytes: usize) -> Self {
        Self { resident_bytes: Some(resident_bytes), ..Self::new(max_bytes) }
    }

    /// How much it has mapped.
    pub fn bytes(&self) -> usize {
        self.chunks.load(Relaxed) * CHUNK_BYTES
    }

    /// Stores a value; `None` if there is no room, or if the arena would let it expire.
    pub fn keep<T>(&self, value: T) -> Option<&'static T> {
        let place = self.allocate_for::<T>(1)?;
        // SAFETY: the place is aligned and large enough, and only this thread knows of it.
        unsafe { place.write(value) };
        // SAFETY: it has just been written, and is never freed.
        Some(unsafe { place.as_ref() })
    }

    /// Stores several values in a row, as [`keep`](Self::keep) does one.
    pub fn keep_all<T>(&self, values: impl ExactSizeIterator<Item = T>) -> Option<&'static [T]> {
        let count = values.len();
        let first = self.allocate_for::<T>(count)?.as_ptr();
        let mut written = 0;
        for value in values.take(count) {
            // SAFETY: there is room for `count` values, which only this thread knows of.
            unsafe { first.wrapping_add(written).write(value) };
            written += 1;
        }
        // SAFETY: that many have been written, and the memory is never freed.
        Some(unsafe { std::slice::from_raw_parts(first, written) })
    }

    /// Like [`keep`](Self::keep), for a value of all zeros. It touches no page, and needs no room on the stack.
    ///
    /// # Safety
    /// All zeros must be a valid `T`.
    pub unsafe fn keep_zeroed<T>(&self) -> Option<&'static T> {
        let place = self.allocate_for::<T>(1)?;
        // SAFETY: the place is aligned, large enough and never freed, and its zeros are a valid `T`.
        Some(unsafe { place.as_ref() })
    }

    /// A place for `count` values that never expires.
    fn allocate_for<T>(&self, count: usize) -> Option<NonNull<T>> {
        const { assert!(align_of::<T>() <= align_of::<u64>()) };
        if self.resident_bytes.is_some() {
            return None;
        }
        Some(self.allocate(count.checked_mul(size_of::<T>())?)?.cast())
    }

    /// Zeroed bytes, aligned for a `u64`, that nobody else is given.
    pub fn allocate(&self, size: usize) -> Option<NonNull<u8>> {
        if size > CHUNK_CAPACITY {
            return None;
        }
        let size = size.next_multiple_of(align_of::<u64>());
        loop {
            let newest = self.newest.as_ptr();
            // SAFETY: the pointer is null, or to the head of a chunk, which is never unmapped.
            if let Some(head) = unsafe { newest.as_ref() } {
                let offset = head.used.fetch_add(size, Relaxed);
                if offset + size <= CHUNK_CAPACITY {
                    return NonNull::new(newest.wrapping_add(1).cast::<u8>().wrapping_add(offset));
                }
            }
            if !self.add_chunk(newest) {
                return None;
            }
        }
    }

    /// Puts a fresh chunk in front of `full`, unless another thread has just done so. False if there is no memory.
    fn add_chunk(&self, full: *mut ChunkHead) -> bool {
        if self.bytes() >= self.max_bytes {
            return false;
        }
        let _errno = KeepErrno::new();
        let Ok(fresh) = Mapping::zeroed(CHUNK_BYTES) else { return false };
        // SAFETY: the mapping is aligned and zeroed, and the reference is not used after the mapping is given away.
        let head = unsafe { fresh.start().cast::<ChunkHead>().as_ref() };
        // SAFETY: the pointer is null, or to the head of a chunk, which is never unmapped.
        if let Some(older) = unsafe { full.as_ref() } {
            head.older.set(older);
        }
        // SAFETY: the mapping starts with the head that was set up above.
        if unsafe { self.newest.replace_with_mapping(full, fresh) } {
            self.chunks.fetch_add(1, Relaxed);
            self.expire_one_chunk();
        }
        true
    }

    /// Gives back the memory of the newest chunk that is no longer to be resident.
    fn expire_one_chunk(&self) {
        let Some(resident_bytes) = self.resident_bytes else { return };
        let mut link = &self.newest;
        for _ in 0..resident_bytes / CHUNK_BYTES {
            let Some(head) = link.get() else { return };
            link = &head.older;
        }
        if let Some(expired) = NonNull::new(link.as_ptr()) {
            // SAFETY: it is a whole chunk, and the users of an expiring arena expect it to turn to zeros.
            unsafe { sys::discard(expired.cast(), CHUNK_BYTES) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_cross_chunks_together_keep_their_own_values() {
        static ARENA: Arena = Arena::new(16 << 20);
        let fill = |thread: u32| {
            move || {
                let keep = |n| ARENA.keep_all((0..200).map(move |_| (thread, n))).unwrap();
                (0..3000).map(keep).collect::<Vec<_>>()
            }
        };
        let kept = [0, 1].map(|thread| std::thread::spawn(fill(thread))).map(|run| run.join().unwrap());
        for (thread, slices) in (0..).zip(kept) {
            assert!((0..).zip(slices).all(|(n, slice)| slice == [(thread, n); 200]));
        }
        assert!(ARENA.keep_all(0..1_000_000_u32).is_none());
    }

    #[test]
    fn only_the_newest_chunks_of_an_expiring_arena_keep_their_bytes() {
        let arena = Arena::expiring(5 * CHUNK_BYTES, 2 * CHUNK_BYTES);
        let places: Vec<_> = std::iter::from_fn(|| {
            // SAFETY: the byte is this test's own.
            arena.allocate(CHUNK_CAPACITY).inspect(|place| unsafe { place.write(7) })
        })
        .collect();
        // SAFETY: the bytes are still mapped.
        assert_eq!(places.iter().map(|place| unsafe { place.read() }).collect::<Vec<_>>(), [0, 0, 0, 7, 7]);
    }
}
