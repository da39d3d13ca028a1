//! When CUPTI is asked for its records. Left alone it returns only full buffers, and a kill would take the rest.
//!
//! A thread of ours asks every 50 ms. That flush is never forced, since work that has not ended would lose its times for
//! good. Only the one at exit is.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use rangemark_recorder::text::Lossy;
use rangemark_recorder::{self as recorder, BlockedSignals, Name, OnceWarning, device};

use crate::cupti::Cupti;
use crate::{buffers, ledger};

const PERIOD: Duration = Duration::from_millis(50);
/// How long work that is still running at exit is waited for.
const MAX_EXIT_WAIT_NS: u64 = 100_000_000;
/// Flushes in the program's own waits may take this long, and a hundredth of the time since the first.
const WAIT_FLUSH_ALLOWANCE_NS: u64 = 20_000_000;

pub(crate) struct Flusher {
    pub cupti: Cupti,
    pub domain: &'static Name,
    /// Whether the process is exiting. It is held during a flush, so none is under way when CUDA is torn down.
    is_exiting: Mutex<bool>,
    /// Whether the program's waits flush too, since no other flush is sure to come.
    flushes_in_waits: AtomicBool,
    /// The moment from which the next wait may flush, in [`recorder::boot_ns`].
    next_wait_flush_ns: AtomicU64,
}

impl Flusher {
    pub fn new(cupti: Cupti, domain: &'static Name) -> Self {
        // The workers of Python's `multiprocessing` end with `_exit`, right after their last wait.
        let flushes_in_waits = AtomicBool::new(recorder::is_forked());
        Self {
            cupti,
            domain,
            is_exiting: Mutex::new(false),
            flushes_in_waits,
            next_wait_flush_ns: AtomicU64::new(0),
        }
    }

    pub fn start_thread(&'static self) {
        extern "C" fn run(flusher: *mut c_void) -> *mut c_void {
            // SAFETY: this is the static reference that is passed below.
            let flusher = unsafe { &*flusher.cast::<Flusher>() };
            recorder::guard(|| flusher.flush_until_exit());
            null_mut()
        }
        // The thread inherits the mask, so no signal of the program's goes to it.
        let _signals = BlockedSignals::new();
        let mut thread = MaybeUninit::uninit();
        let flusher = std::ptr::from_ref(self).cast_mut().cast();
        // SAFETY: the place for the id is live, and `run` takes its argument for a `Flusher`.
        if unsafe { libc::pthread_create(thread.as_mut_ptr(), null(), run, flusher) } != 0 {
            self.flushes_in_waits.store(true, Relaxed);
            recorder::warn(format_args!(
                "cannot start a thread, so a kill loses the times of recent CUDA work"
            ));
        }
    }

    fn flush_until_exit(&self) {
        // SAFETY: the name ends with a NUL, within the 16 bytes that are read.
        unsafe { libc::prctl(libc::PR_SET_NAME, c"rangemark-cuda".as_ptr()) };
        let mut previous = 0;
        loop {
            std::thread::sleep(PERIOD);
            let Ok(is_exiting) = self.is_exiting.lock() else { return };
            if *is_exiting {
                return;
            }
            // A busy program's buffers come back within a period, and are left alone until then.
            let now = device::now();
            self.flush(previous);
            previous = now;
        }
    }

    /// Also reads the buffers that CUPTI has held since before this tick, and gives up on launches from before it.
    fn flush(&self, before: u64) {
        static HAS_FAILED: OnceWarning = OnceWarning::new();
        if let Err(error) = self.cupti.flush(false) {
            HAS_FAILED.warn(format_args!("CUDA work may lack its times: {}", Lossy(error.as_bytes())));
        }
        buffers::read_held(&self.cupti, self.domain, before);
        buffers::settle(before);
    }

    /// The program has waited for the device. A flush takes several times as long as a short wait, so their rate is limited.
    pub fn after_wait(&self) {
        if !self.flushes_in_waits.load(Relaxed) {
            return;
        }
        let start_ns = recorder::boot_ns();
        let due_ns =
            self.next_wait_flush_ns.load(Relaxed).max(start_ns.saturating_sub(100 * WAIT_FLUSH_ALLOWANCE_NS));
        if due_ns <= start_ns {
            self.flush(device::now());
            self.next_wait_flush_ns.store(due_ns + 100 * (recorder::boot_ns() - start_ns), Relaxed);
        }
    }

    pub fn at_exit(&self) {
        let Ok(mut is_exiting) = self.is_exiting.lock() else { return };
        *is_exiting = true;
        // Later exit handlers may still launch work.
        self.flushes_in_waits.store(true, Relaxed);
        let deadline_ns = recorder::boot_ns() + MAX_EXIT_WAIT_NS;
        while !ledger::is_empty() && recorder::boot_ns() < deadline_ns {
            self.flush(device::now());
            std::thread::sleep(Duration::from_millis(1));
        }
        let _ = self.cupti.flush(true);
    }
}
