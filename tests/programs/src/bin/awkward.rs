//! Ranges in awkward places, and programs that get stuck. The argument names the case.
#![allow(unsafe_code, clippy::multiple_unsafe_ops_per_block)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{hint, panic, thread};

use rangemark::{range, scope, task};

static EMITTED: AtomicU64 = AtomicU64::new(0);

fn one(name: &str) {
    EMITTED.fetch_add(1, Relaxed);
    drop(range(name));
}

/// Annotates every allocation, the process's very first included.
struct Annotating;

#[global_allocator]
static ALLOCATOR: Annotating = Annotating;

// SAFETY: it passes everything on to the system's allocator.
unsafe impl GlobalAlloc for Annotating {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the name ends with a NUL; the layout is the caller's promise.
        unsafe {
            if !libc::getenv(c"IN_ALLOCATOR".as_ptr()).is_null() {
                one("alloc");
            }
            System.alloc(layout)
        }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

struct OnDrop(&'static str);

impl Drop for OnDrop {
    fn drop(&mut self) {
        one(self.0);
    }
}

fn on_threads(work: fn()) {
    for thread in [(); 4].map(|()| thread::spawn(work)) {
        thread.join().expect("no panic");
    }
}

/// Holds ranges and tasks open, makes `ranges` more ranges and tasks, says so, and waits for stdin to close.
fn stuck(ranges: u64) {
    scope!("serve", port = 80);
    let requests = [(); 3].map(|()| task("request"));
    let (_never_polled, slow, ended_elsewhere) = (task("idle"), task("slow"), task("ended elsewhere"));
    requests.iter().for_each(|request| drop(request.enter()));
    let _running = requests[0].enter();
    let _orphan = thread::spawn(|| task("orphan")).join();
    let busy = move || {
        drop(ended_elsewhere);
        scope!("busy");
        for index in 0..ranges {
            scope!("step", index = index);
            drop(task("quick"));
        }
        drop(slow.enter());
        drop(slow);
        scope!("wait");
        println!("stuck");
        std::io::stdin().lines().count()
    };
    thread::Builder::new().name("worker".into()).spawn(busy).expect("a thread").join().expect("no panic");
}

fn main() {
    let argument = |index| std::env::args().nth(index).expect("an argument");
    match argument(1).as_str() {
        "allocator" => {
            on_threads(|| (0..20_000).for_each(|n| drop(range(hint::black_box(&format!("{}", n % 100))))))
        }
        "destructor" => on_threads(|| {
            thread_local!(static FIRST: OnDrop = const { OnDrop("destructor") });
            FIRST.with(|_| one("thread"));
        }),
        "unwinding" => {
            panic::set_hook(Box::new(|_| one("hook")));
            let unwound = panic::catch_unwind(|| {
                scope!("outer");
                let _dropped = OnDrop("unwinding");
                scope!("inner");
                panic!()
            });
            assert!(unwound.is_err());
            one("after");
        }
        "arguments" => {
            let long = "x".repeat(5000);
            scope!("call", a = long.as_str(), b = long.as_str(), c = 3);
        }
        "stuck" => return stuck(argument(2).parse().expect("a number")),
        other => panic!("no case {other}"),
    }
    // Printing allocates, so the count is taken once stdout has its buffer.
    print!("");
    println!("{}", EMITTED.load(Relaxed));
}
