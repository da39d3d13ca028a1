//! Makes the process's first range in the awkward place that its argument names.

#![allow(unsafe_code, clippy::multiple_unsafe_ops_per_block)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};

use rangemark::{scope, traced};

/// Once armed, it annotates while it holds its lock: an annotation that allocated would hang.
struct Locking(Mutex<()>);

#[global_allocator]
static ALLOCATOR: Locking = Locking(Mutex::new(()));
static ARMED: AtomicBool = AtomicBool::new(false);

// SAFETY: it passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Locking {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if ARMED.load(SeqCst) {
            let _locked = self.0.lock();
            Subject::first(layout.size());
        }
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

struct Subject;

impl Subject {
    #[traced(args(size))]
    fn first(size: usize) {}
}

impl Drop for Subject {
    fn drop(&mut self) {
        Self::first(0);
    }
}

extern "C" fn handler(_: libc::c_int) {
    drop(Subject);
}

fn main() {
    match std::env::args().nth(1).expect("a place").as_str() {
        "allocator" => {
            ARMED.store(true, SeqCst);
            std::hint::black_box(Box::new(0_u64));
            ARMED.store(false, SeqCst);
        }
        // SAFETY: the handler does nothing but annotate.
        "signal" => unsafe {
            libc::signal(libc::SIGUSR1, handler as extern "C" fn(_) as libc::sighandler_t);
            libc::raise(libc::SIGUSR1);
        },
        "destructor" => {
            thread_local!(static LAST: Subject = const { Subject });
            std::thread::spawn(|| LAST.with(|_| ())).join().unwrap();
        }
        "child" => in_child(),
        "parent-and-child" => {
            drop(Subject);
            in_child();
            drop(Subject);
        }
        "exit" => {
            // SAFETY: it restores the default, which is what a C program has.
            unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
            drop(Subject);
            std::process::exit(7);
        }
        "errno" => {
            // SAFETY: the location belongs to this thread.
            unsafe { *libc::__errno_location() = libc::EXDEV };
            drop(Subject);
            rangemark::pause();
            assert_eq!(std::io::Error::last_os_error().raw_os_error(), Some(libc::EXDEV));
        }
        "race" => race(),
        other => panic!("no place {other}"),
    }
}

fn in_child() {
    // SAFETY: there is one thread.
    unsafe {
        if libc::fork() == 0 {
            drop(Subject);
            std::process::exit(0);
        }
        libc::wait(std::ptr::null_mut());
    }
}

fn race() {
    let barrier = Barrier::new(16);
    std::thread::scope(|threads| {
        for _ in 0..16 {
            threads.spawn(|| {
                barrier.wait();
                scope!("racer");
            });
        }
    });
}
