//! Four ranges that take about as long, each for another reason.
//!
//! ```text
//! cargo build --release --example why
//! rangemark record --sample -- target/release/examples/why
//! rangemark report --functions
//! ```

use std::alloc::System;
use std::hint::black_box;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rangemark::traced;

#[global_allocator]
static HEAP: rangemark::Allocator<System> = rangemark::Allocator::new(System);

const WHILE: Duration = Duration::from_millis(100);

#[inline(never)]
fn scramble(mut seed: u64) -> u64 {
    let mut rounds = 100_000;
    while rounds > 0 {
        seed ^= seed << 13;
        seed ^= seed >> 7;
        rounds -= 1;
    }
    seed
}

#[inline(never)]
fn keep_busy() {
    let start = Instant::now();
    while start.elapsed() < WHILE {
        black_box(scramble(black_box(1)));
    }
}

#[traced]
#[inline(never)]
fn spin() {
    keep_busy();
}

#[traced]
#[inline(never)]
fn sleep() {
    thread::sleep(WHILE);
}

#[traced]
#[inline(never)]
fn lock(shared: &Mutex<u64>) {
    *shared.lock().unwrap() += 1;
}

#[traced]
#[inline(never)]
fn allocate() {
    for _ in 0..400_000 {
        black_box(vec![0_u8; 16 << 10]);
    }
}

fn main() {
    let shared = Mutex::new(0);
    let is_held = Barrier::new(2);
    thread::scope(|scope| {
        let hold = || {
            for _ in 0..4 {
                is_held.wait();
                let _held = shared.lock().unwrap();
                is_held.wait();
                keep_busy();
            }
        };
        thread::Builder::new().name("holder".into()).spawn_scoped(scope, hold).unwrap();
        for _ in 0..4 {
            spin();
            sleep();
            allocate();
            is_held.wait();
            is_held.wait();
            lock(&shared);
        }
    });
}
