//! Allocating, with and without `rangemark::Allocator`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

use rangemark::{Allocator, range};
use rangemark_benches::Job;

/// Not inlined, like the functions through which Rust calls a global allocator.
#[inline(never)]
fn allocate_and_free(allocator: &impl GlobalAlloc) {
    let layout = black_box(Layout::new::<[u64; 4]>());
    // SAFETY: the size is not 0, and the memory goes back with the same layout.
    unsafe { allocator.dealloc(black_box(allocator.alloc(layout)), layout) };
}

fn main() {
    let job = Job::from_arguments();
    let counting = Allocator::new(System);
    let _whole = range!("whole");
    match job.case.as_str() {
        "plain" => job.time(|_| allocate_and_free(&System)),
        "counted" => job.time(|_| allocate_and_free(&counting)),
        "range, plain" => job.time(|_| drop((range!("step"), allocate_and_free(&System)))),
        "range, counted" => job.time(|_| drop((range!("step"), allocate_and_free(&counting)))),
        other => panic!("no case {other}"),
    }
}
