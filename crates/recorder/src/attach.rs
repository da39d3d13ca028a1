//! Ties the calling thread to its [`ThreadState`], from its first annotation to its exit.
//!
//! A thread-local points to the state, and a [`ThreadGuard`] marks it as in use for the length of one annotation. The
//! only code that can find it in use is a signal handler on the same thread, or an allocator that the C library has
//! called from inside the recorder. Such an annotation touches nothing, and is counted as lost.
//!
//! A thread without a state points to one that is all zeros, as a forked child's is. That counts as in use, so one test
//! sends all three cases to the slow path.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::compiler_fence;

use rangemark_format::limits::THREAD_NAME_BYTES;
use rangemark_format::text::{Text, prefix};
use rangemark_format::{Count, block};

use crate::guard::guard;
use crate::process::ProcessState;
use crate::start;
use crate::sync::OnceValue;
use crate::sys::{BlockedSignals, KeepErrno, ThreadExitKey};
use crate::thread::ThreadState;

/// How often a thread with open ranges puts off its exit. The C library runs destructors in up to four rounds.
const MAX_EXIT_ROUNDS: u8 = 2;

struct NoState(ThreadState);

// SAFETY: nothing writes to a state that is not free and has no deadline.
unsafe impl Sync for NoState {}

// SAFETY: all zeros is a valid state.
static NO_STATE: NoState = unsafe { std::mem::zeroed() };

thread_local! {
    // Constant and without a destructor: no hidden allocation, and usable to the thread's last instruction.
    static CURRENT: Cell<*const ThreadState> = const { Cell::new(&raw const NO_STATE.0) };
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
    static CAME_THROUGH_FORK: Cell<bool> = const { Cell::new(false) };
}

#[inline(always)]
fn current_state() -> &'static ThreadState {
    // SAFETY: it points to the static, or to a state of the pool, which is never unmapped.
    unsafe { &*CURRENT.get() }
}

/// The calling thread's state, marked as in use until this is dropped.
pub(crate) struct ThreadGuard(&'static ThreadState);

impl ThreadGuard {
    /// `None` if the thread has no state, or is inside another annotation.
    #[inline(always)]
    pub fn enter() -> Option<Self> {
        let thread = current_state();
        if !thread.is_free.load(Relaxed) {
            return None;
        }
        // A handler that runs between the load and the store finishes before this goes on. And only a handler on
        // this thread can look, so it is enough that the compiler moves nothing above the store.
        thread.is_free.store(false, Relaxed);
        compiler_fence(SeqCst);
        Some(Self(thread))
    }
}

impl Deref for ThreadGuard {
    type Target = ThreadState;

    #[inline(always)]
    fn deref(&self) -> &ThreadState {
        self.0
    }
}

impl Drop for ThreadGuard {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        self.0.is_free.store(true, Relaxed);
    }
}

/// A thread that records in this process, with its state in use.
pub(crate) struct AttachedThread {
    pub thread: ThreadGuard,
    pub process: &'static ProcessState,
}

/// Why a thread cannot record.
enum AttachError {
    NoProcess,
    /// The counter for its event.
    Lost(&'static ProcessState, Count),
}

impl AttachedThread {
    /// The calling thread, if it has recorded in this process and is not inside another annotation.
    pub fn current() -> Option<Self> {
        let thread = ThreadGuard::enter()?;
        let process = thread.process.get()?;
        Some(Self { thread, process })
    }

    /// Whether it is the thread that a forked child began with. On Linux, where a fork may run no handler, that one has
    /// the process's id.
    pub fn is_first_of_child(&self) -> bool {
        self.process.is_forked && (CAME_THROUGH_FORK.get() || self.thread.head.get().tid == self.process.pid)
    }

    /// Like [`current`](Self::current), but it starts the process and attaches the thread if need be.
    pub fn attach() -> Option<Self> {
        match Self::current() {
            Some(attached) => Some(attached),
            None => Self::attach_anew().ok(),
        }
    }

    /// Like [`attach`](Self::attach), for an event that is counted as lost if this fails.
    pub fn attach_or_count_loss() -> Option<Self> {
        if let Some(attached) = Self::current() {
            return Some(attached);
        }
        match Self::attach_anew() {
            Ok(attached) => return Some(attached),
            Err(AttachError::NoProcess) => start::count_event_without_process(),
            Err(AttachError::Lost(process, counter)) => process.file.count(counter),
        }
        None
    }

    #[cold]
    fn attach_anew() -> Result<Self, AttachError> {
        let Some(process) = start::start_process() else { return Err(AttachError::NoProcess) };
        let Some(pool) = start::thread_pool() else { return Err(AttachError::NoProcess) };
        let _signals = BlockedSignals::new();
        // The state is in use, or a handler has attached the thread just now.
        if current_state().process.get().is_some() {
            return Self::current().ok_or(AttachError::Lost(process, Count::LostReentrant));
        }
        let thread = match pool.acquire(process, IS_EXITING.get()) {
            Ok(thread) => thread,
            Err(counter) => return Err(AttachError::Lost(process, counter)),
        };
        thread.is_free.store(false, Relaxed);
        set_current(Some(thread));
        Ok(Self { thread: ThreadGuard(thread), process })
    }
}

/// The key is made at the first call, so make that early.
pub(crate) fn thread_exit_key() -> Option<ThreadExitKey> {
    static KEY: OnceValue<Option<ThreadExitKey>> = OnceValue::new(None);
    extern "C" fn at_thread_exit(state: *mut c_void) {
        // On macOS the thread-locals have been freed by now, and start afresh.
        if ptr::eq(CURRENT.get(), &NO_STATE.0) && !state.is_null() {
            CURRENT.set(state.cast());
        }
        guard(detach as fn());
    }
    *KEY.get_or_fill(|key| *key = ThreadExitKey::create(at_thread_exit))?
}

/// Also has the thread detached from that state as it exits. A key's destructor runs after those of thread-locals, which
/// may still annotate. That of a thread-local of our own would not.
fn set_current(thread: Option<&'static ThreadState>) {
    CURRENT.set(thread.unwrap_or(&NO_STATE.0));
    if let Some(key) = thread_exit_key() {
        key.arm(thread.map_or(ptr::null(), ptr::from_ref).cast());
    }
}

/// Writes the calling thread's last block and gives its state back, as the thread exits.
fn detach() {
    IS_EXITING.set(true);
    let Some(AttachedThread { thread, process }) = AttachedThread::current() else { return };
    // Other keys' destructors may yet end these ranges.
    if thread.ranges.len() > 0 && thread.exit_rounds.get() < MAX_EXIT_ROUNDS {
        thread.exit_rounds.set(thread.exit_rounds.get() + 1);
        set_current(Some(thread.0));
        return;
    }
    let _signals = BlockedSignals::new();
    thread.last_tick.set(process.clock.now().max(thread.last_tick.get()));
    let _ = thread.drain(process, block::FLAG_LAST);
    CURRENT.set(&NO_STATE.0);
    // The guard writes to the state as it is dropped, which must be before another thread can have that.
    let state = thread.0;
    drop(thread);
    if let Some(pool) = start::thread_pool() {
        pool.release(state);
    }
}

/// Closes the calling thread's fast path until its allocations have been written.
#[inline(always)]
pub(crate) fn note_allocation() {
    let thread = current_state();
    if thread.deadline.get() != 0 {
        thread.deadline.set(0);
    }
}

/// In a forked child, lets go of the parent's state.
pub(crate) fn forget_thread() {
    set_current(None);
    CAME_THROUGH_FORK.set(true);
}

/// Moves the calling thread's records out of its buffer, which gives them a checksum. The flight recorder leaves them
/// there, where they cannot be overwritten.
pub(crate) fn flush_thread() {
    let Some(AttachedThread { thread, process }) = AttachedThread::current() else { return };
    if !thread.is_flight_recorder.get() {
        let _ = thread.drain(process, 0);
    }
}

/// Names the calling thread in the trace, paused or not. The last name given counts; it beats the kernel's.
pub fn name_thread(name: &[u8]) {
    let Some(AttachedThread { thread, process }) = AttachedThread::attach() else { return };
    let mut chosen = Text::new();
    chosen.push(prefix(name, THREAD_NAME_BYTES));
    if thread.name.get().as_bytes() == chosen.as_bytes() {
        return;
    }
    thread.name.set(chosen);
    // The name is at the start of a block, where readers find it without decoding the rest.
    let _errno = KeepErrno::new();
    let _ = thread.next_block(process, 0, 0);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_whose_thread_locals_are_freed_first_still_gives_its_state_back() {
        crate::setup::enable_for_tests();
        let slot_of_new_thread = || {
            let work = || {
                let slot = AttachedThread::attach().unwrap().thread.slot.get();
                CURRENT.set(&NO_STATE.0);
                slot
            };
            std::thread::spawn(work).join().unwrap()
        };
        // Another test may have a thread too.
        assert!((0..10).all(|_| slot_of_new_thread() < 2));
    }
}
