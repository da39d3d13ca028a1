//! Functions with and without annotations, to compare their machine code.

use std::alloc::{GlobalAlloc, Layout, System};
use std::hint::black_box;

use rangemark::{Domain, counter, mark, range, scope, task, traced};

static DB: Domain = Domain::new("db");

#[unsafe(no_mangle)]
pub fn sum_bare(values: &[u64]) -> u64 {
    let mut sum = 0;
    for value in values {
        sum += black_box(value);
    }
    sum
}

#[unsafe(no_mangle)]
#[traced(domain = DB, args(length = values.len()))]
pub fn sum_annotated(values: &[u64]) -> u64 {
    let job = task("job");
    let mut sum = 0;
    for value in values {
        scope!(format!("value {value}"), sum = sum);
        let _guards = (range("step"), job.enter());
        sum += black_box(value);
        counter("sum", sum);
    }
    mark("done");
    sum
}

#[unsafe(no_mangle)]
pub fn poll_bare(n: u64, context: &mut std::task::Context<'_>) -> std::task::Poll<u64> {
    async fn double(n: u64) -> u64 {
        black_box(n) * 2
    }
    std::pin::pin!(double(n)).poll(context)
}

#[unsafe(no_mangle)]
pub fn poll_annotated(n: u64, context: &mut std::task::Context<'_>) -> std::task::Poll<u64> {
    #[traced(args(n))]
    async fn double(n: u64) -> u64 {
        black_box(n) * 2
    }
    std::pin::pin!(double(n)).poll(context)
}

#[unsafe(no_mangle)]
pub unsafe fn allocate_bare(layout: Layout) -> *mut u8 {
    unsafe { System.alloc(layout) }
}

#[unsafe(no_mangle)]
pub unsafe fn allocate_annotated(layout: Layout) -> *mut u8 {
    unsafe { rangemark::Allocator::new(System).alloc(layout) }
}
