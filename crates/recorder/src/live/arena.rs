//! Memory for what lives for good: names, and what a program registers.
//!
//! It comes from mapped chunks that are handed out by moving one counter, so it takes no lock and never calls
//! `malloc`, which may be the caller.
#![allow(unsafe_code)]

use std::ptr::{NonNull, null_mut};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::sys;

/// The unit in which an [`Arena`] grows.
pub const CHUNK_BYTES: usize = 1 << 20;

/// The start of a chunk.
struct Chunk {
    /// Bytes handed out, or asked for in vain, after this struct.
    used: AtomicUsize,
    older: AtomicPtr<Chunk>,
}

const CHUNK_ROOM: usize = CHUNK_BYTES - size_of::<Chunk>();

/// An allocator that never frees.
pub struct Arena {
    current: AtomicPtr<Chunk>,
    chunks: AtomicUsize,
    most_bytes: usize,
    resident_bytes: Option<usize>,
}

fn load(chunk: &AtomicPtr<Chunk>) -> Option<&'static Chunk> {
    // SAFETY: null, or a chunk, which is never unmapped and for which all zeros is valid.
    unsafe { chunk.load(Acquire).as_ref() }
}

impl Arena {
    /// One that maps no more than `most_bytes`.
    pub const fn new(most_bytes: usize) -> Self {
        Self {
            current: AtomicPtr::new(null_mut()),
            chunks: AtomicUsize::new(0),
            most_bytes,
            resident_bytes: None,
        }
    }

    /// One in which only the newest `resident_bytes` take memory. What is older turns to zeros, and its addresses
    /// are never used again. So it suits only [`allocate`](Self::allocate).
    pub const fn expiring(most_bytes: usize, resident_bytes: usize) -> Self {
        Self { resident_bytes: Some(resident_bytes), ..Self::new(most_bytes) }
    }

    /// How much it has mapped.
    pub fn bytes(&self) -> usize {
        self.chunks.load(Relaxed) * CHUNK_BYTES
    }

    /// Stores a value; `None` if there is no room.
    pub fn keep<T>(&self, value: T) -> Option<&'static T> {
        self.keep_all(std::iter::once(value))?.first()
    }

    /// Stores several in a row; `None` if there is no room, or if the arena would let them expire.
    pub fn keep_all<T>(&self, values: impl ExactSizeIterator<Item = T>) -> Option<&'static [T]> {
        const { assert!(align_of::<T>() <= align_of::<u64>()) };
        if self.resident_bytes.is_some() {
            return None;
        }
        let count = values.len();
        let first = self.allocate(count.checked_mul(size_of::<T>())?)?.cast::<T>();
        let mut written = 0;
        for value in values.take(count) {
            // SAFETY: there is room for `count` values, which only this thread knows of.
            unsafe { first.add(written).write(value) };
            written += 1;
        }
        // SAFETY: that many have been written, and the memory is never freed.
        Some(unsafe { std::slice::from_raw_parts(first.as_ptr(), written) })
    }

    /// Zeroed bytes, aligned for a `u64`, that nobody else is given.
    pub fn allocate(&self, size: usize) -> Option<NonNull<u8>> {
        let size = size.checked_next_multiple_of(8).filter(|&size| size <= CHUNK_ROOM)?;
        loop {
            let current = self.current.load(Acquire);
            // SAFETY: as in `load`.
            if let Some(chunk) = unsafe { current.as_ref() } {
                let offset = chunk.used.fetch_add(size, Relaxed);
                if offset + size <= CHUNK_ROOM {
                    return NonNull::new(current.wrapping_add(1).cast::<u8>().wrapping_add(offset));
                }
            }
            self.replace(current)?;
        }
    }

    /// Makes a fresh chunk current, unless another thread has just done so. `None` if there is no memory.
    fn replace(&self, full: *mut Chunk) -> Option<()> {
        if self.bytes() >= self.most_bytes {
            return None;
        }
        let _errno = sys::KeepErrno::new();
        let fresh = sys::allocate(CHUNK_BYTES).ok()?;
        // SAFETY: the mapping is aligned and zeroed, and no other thread has seen it.
        unsafe { fresh.cast::<Chunk>().as_ref() }.older.store(full, Relaxed);
        if self.current.compare_exchange(full, fresh.cast().as_ptr(), AcqRel, Acquire).is_err() {
            // SAFETY: another thread's chunk won, and nobody has seen this one.
            unsafe { sys::unmap(fresh, CHUNK_BYTES) };
            return Some(());
        }
        self.chunks.fetch_add(1, Relaxed);
        if let Some(resident) = self.resident_bytes {
            let mut newest_first = std::iter::successors(load(&self.current), |chunk| load(&chunk.older));
            if let Some(expired) = newest_first.nth(resident / CHUNK_BYTES) {
                // SAFETY: it is a whole chunk, and the users of an expiring arena expect this.
                unsafe { sys::discard(NonNull::from(expired).cast(), CHUNK_BYTES) };
            }
        }
        Some(())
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
            arena.allocate(CHUNK_ROOM).inspect(|place| unsafe { place.write(7) })
        })
        .collect();
        // SAFETY: the bytes are still mapped.
        assert_eq!(places.iter().map(|place| unsafe { place.read() }).collect::<Vec<_>>(), [0, 0, 0, 7, 7]);
    }
}
