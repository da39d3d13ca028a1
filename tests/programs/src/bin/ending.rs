//! Programs that make the work at exit hard. Each prints `done` and ends with status 7. The argument names the case.
#![allow(unsafe_code, clippy::multiple_unsafe_ops_per_block)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, process, thread};

use rangemark::{range, task};

/// The program's pid, once `main` has begun. Any other process that allocates is a child of rangemark's.
static PID: AtomicU32 = AtomicU32::new(0);
/// A child finds the allocator locked, as it would if another thread had been inside it.
static LOCKED: AtomicBool = AtomicBool::new(false);
/// A child that allocates prints its pid and waits to be killed.
static CHILD_WAITS: AtomicBool = AtomicBool::new(false);
/// A child's allocations fail once it has a partial Perfetto file, in ./trace.
static FAILS_MIDWAY: AtomicBool = AtomicBool::new(false);

/// A child's first allocation asks for a little more than the budget.
static GREEDY: AtomicBool = AtomicBool::new(false);

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: it fails, or passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if ![0, process::id()].contains(&PID.load(SeqCst)) {
            if CHILD_WAITS.swap(false, SeqCst) {
                wait_to_be_killed();
            }
            while LOCKED.load(SeqCst) {
                thread::yield_now();
            }
            if GREEDY.swap(false, SeqCst) {
                std::hint::black_box(Vec::<u8>::with_capacity(130 << 20));
            }
            if FAILS_MIDWAY.load(SeqCst) && has_partial_file() {
                return std::ptr::null_mut();
            }
        }
        // SAFETY: the caller keeps the rules of this method, which are also the system allocator's.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the block came from the system's allocator, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn wait_to_be_killed() -> ! {
    // SAFETY: takes no pointer. It stops the child's time limit.
    unsafe { libc::alarm(0) };
    println!("{}", process::id());
    loop {
        thread::sleep(Duration::from_secs(1));
    }
}

fn has_partial_file() -> bool {
    // SAFETY: the pattern ends with a NUL, and all zeros is an empty result.
    unsafe { libc::glob(c"trace/*.partial".as_ptr(), 0, None, &mut mem::zeroed()) == 0 }
}

/// Lets go of the lock once the first child has been made, which is too late for that child.
fn unlock_after_first_child() {
    // SAFETY: all zeros is a valid `siginfo_t`, and the pointer is to it. The child is left for its parent.
    while unsafe {
        let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
        libc::waitid(libc::P_ALL, 0, &mut mem::zeroed(), flags) != 0
    } {
        thread::yield_now();
    }
    LOCKED.store(false, SeqCst);
}

/// Has every way in which a program can learn of a child print a line.
fn watch_for_children() {
    extern "C" fn on_fork() {
        println!("atfork");
    }
    extern "C" fn on_signal(signal: libc::c_int) {
        println!("signal {signal}");
    }
    // SAFETY: the handlers print, which no other code of this program is doing by the time that they could run.
    unsafe {
        libc::pthread_atfork(Some(on_fork), None, None);
        for signal in [libc::SIGCHLD, libc::SIGABRT, libc::SIGALRM] {
            libc::signal(signal, on_signal as extern "C" fn(libc::c_int) as libc::sighandler_t);
        }
    }
    thread::spawn(|| {
        // SAFETY: the status may be null.
        while unsafe { libc::wait(std::ptr::null_mut()) } < 0 {
            thread::sleep(Duration::from_micros(100));
        }
        println!("wait");
    });
}

fn main() {
    PID.store(process::id(), SeqCst);
    let argument = |index| std::env::args().nth(index).expect("an argument");
    let count = || argument(2).parse::<u32>().expect("a number");
    drop(range("work"));
    match argument(1).as_str() {
        "tasks" => (0..count()).for_each(|_| mem::forget(task("open"))),
        "names" => (0..count()).for_each(|index| drop(range(&format!("name {index}")))),
        "greedy" => GREEDY.store(true, SeqCst),
        "watching" => watch_for_children(),
        "watching-a-failure" => {
            watch_for_children();
            FAILS_MIDWAY.store(true, SeqCst);
        }
        "locked" => LOCKED.store(true, SeqCst),
        "locked-once" => {
            LOCKED.store(true, SeqCst);
            thread::spawn(unlock_after_first_child);
        }
        "child-waits" => CHILD_WAITS.store(true, SeqCst),
        other => panic!("no case {other}"),
    }
    println!("done");
    process::exit(7);
}
