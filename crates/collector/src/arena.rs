//! Memory for what the program creates or registers, which lives for good.
//!
//! It comes from chunks that are handed out by moving one counter, so it takes no lock and never calls
//! `malloc`, which may be the caller. The first chunk is static, and is all that most programs need.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use rangemark_recorder::KeepErrno;

const CHUNK_WORDS: usize = (1 << 17) - 1;
/// Chunks of 1 MiB.
const MAX_CHUNKS: usize = 256;

/// All zeros is an empty one.
struct Chunk {
    used_words: AtomicUsize,
    words: UnsafeCell<MaybeUninit<[u64; CHUNK_WORDS]>>,
}

// SAFETY: `allocate` hands out each word once.
unsafe impl Sync for Chunk {}

static FIRST: Chunk =
    Chunk { used_words: AtomicUsize::new(0), words: UnsafeCell::new(MaybeUninit::uninit()) };
static CURRENT: AtomicPtr<Chunk> = AtomicPtr::new((&raw const FIRST).cast_mut());
static CHUNKS: AtomicUsize = AtomicUsize::new(1);

/// Whether it is time to keep only what is small.
pub fn is_half_full() -> bool {
    CHUNKS.load(Relaxed) > MAX_CHUNKS / 2
}

/// Stores a value; `None` if there is no room.
pub fn keep<T>(value: T) -> Option<&'static T> {
    keep_all(std::iter::once(value))?.first()
}

/// Stores several in a row; `None` if there is no room.
pub fn keep_all<T>(values: impl ExactSizeIterator<Item = T>) -> Option<&'static [T]> {
    const { assert!(align_of::<T>() <= align_of::<u64>()) };
    let count = values.len();
    let first = allocate(count.checked_mul(size_of::<T>())?.div_ceil(size_of::<u64>()))?.cast::<T>();
    let mut written = 0;
    for value in values.take(count) {
        // SAFETY: there is room for `count` values, which only this thread knows of.
        unsafe { first.add(written).write(value) };
        written += 1;
    }
    // SAFETY: that many have been written, and the memory is never freed.
    Some(unsafe { std::slice::from_raw_parts(first.as_ptr(), written) })
}

fn allocate(words: usize) -> Option<NonNull<u64>> {
    if words > CHUNK_WORDS {
        return None;
    }
    loop {
        let current = CURRENT.load(Acquire);
        // SAFETY: a chunk that was made current is never unmapped.
        let chunk = unsafe { &*current };
        let offset = chunk.used_words.fetch_add(words, Relaxed);
        if offset + words <= CHUNK_WORDS {
            return NonNull::new(chunk.words.get().cast::<u64>().wrapping_add(offset));
        }
        replace(current)?;
    }
}

/// Makes a fresh chunk current, unless another thread has just done so. `None` if there is no memory.
fn replace(full: *mut Chunk) -> Option<()> {
    if CHUNKS.load(Relaxed) >= MAX_CHUNKS {
        return None;
    }
    let _errno = KeepErrno::new();
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping, at an address of the kernel's choice, touches nothing that exists.
    let fresh = unsafe { libc::mmap(ptr::null_mut(), size_of::<Chunk>(), access, flags, -1, 0) };
    if fresh == libc::MAP_FAILED {
        return None;
    }
    if CURRENT.compare_exchange(full, fresh.cast(), AcqRel, Acquire).is_ok() {
        CHUNKS.fetch_add(1, Relaxed);
    } else {
        // SAFETY: no other thread has seen this mapping.
        unsafe { libc::munmap(fresh, size_of::<Chunk>()) };
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_cross_chunks_together_keep_their_own_values() {
        let fill = |thread: u32| {
            move || {
                (0..3000).map(|n| keep_all((0..200).map(move |_| (thread, n))).unwrap()).collect::<Vec<_>>()
            }
        };
        let kept = [0, 1].map(|thread| std::thread::spawn(fill(thread))).map(|run| run.join().unwrap());
        for (thread, slices) in (0..).zip(kept) {
            assert!((0..).zip(slices).all(|(n, slice)| slice == [(thread, n); 200]));
        }
        assert!(keep_all(0..1_000_000_u32).is_none());
    }
}
