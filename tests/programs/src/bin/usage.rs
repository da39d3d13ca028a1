//! Ranges whose CPU time and allocations are known. The first argument names the scenario.
//!
//! Some print what the thread's CPU clock says.
#![allow(unsafe_code)]

use std::alloc::System;
use std::hint::black_box;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::Duration;

use rangemark::{TraceFuture, range, scope, task};

#[global_allocator]
static HEAP: rangemark::Allocator<System> = rangemark::Allocator::new(System);

const US: u64 = 1000;

fn cpu_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is live.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Uses this much of the CPU, however long that takes.
fn spin(ns: u64) {
    let end = cpu_ns() + ns;
    while cpu_ns() < end {}
}

fn sleep(ns: u64) {
    thread::sleep(Duration::from_nanos(ns));
}

fn allocate(bytes: usize) {
    black_box(Vec::<u8>::with_capacity(bytes));
}

fn main() {
    let count = || std::env::args().nth(2).expect("a count").parse::<u64>().unwrap();
    match std::env::args().nth(1).expect("a scenario").as_str() {
        "milliseconds" => milliseconds(),
        "short-waits" => short_waits(),
        "task" => polls(),
        "allocations" => (0..count()).for_each(|_| allocations()),
        "threads" => thread::scope(|threads| {
            for _ in 0..4 {
                threads.spawn(|| (0..1000).for_each(|_| allocations()));
            }
        }),
        "sized" => {
            let bytes = count() as usize;
            scope!("sized");
            allocate(bytes);
        }
        "for-long" => {
            scope!("whole");
            for round in 0..20_000 {
                allocations();
                if round % 1000 == 0 {
                    scope!("nap");
                    sleep(2000 * US);
                }
            }
        }
        "busy" => {
            scope!("open");
            for phase in 0..3 {
                scope!("phase");
                (0..100_000).for_each(|_| plain_allocations());
                sleep(phase * 3000 * US);
            }
            std::process::exit(0);
        }
        "killed" => {
            scope!("open");
            milliseconds();
            allocations();
            // SAFETY: it ends the process.
            unsafe { libc::raise(libc::SIGKILL) };
        }
        other => panic!("no scenario {other}"),
    }
}

/// Prints the least and the most CPU time that each range can have, in order. An interrupt, or the hypervisor, may take
/// a while between an annotation and the reading next to it.
fn milliseconds() {
    let mut used = Vec::with_capacity(100);
    for round in 0..100 {
        let outside = cpu_ns();
        let range = range(["spin", "half"][round % 2]);
        let inside = cpu_ns();
        spin([1000 * US, 500 * US][round % 2]);
        sleep([0, 500 * US][round % 2]);
        let least = cpu_ns() - inside;
        drop(range);
        used.push([least, cpu_ns() - outside]);
    }
    println!("{used:?}");
}

/// Most of its waits are shorter than the time between two readings. It prints the CPU time of them all.
fn short_waits() {
    // SAFETY: it only makes this thread's sleeps exact.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1) };
    scope!("all");
    let before = cpu_ns();
    for _ in 0..10_000 {
        drop((range!("work"), spin(3 * US)));
        scope!("wait");
        sleep(10 * US);
    }
    println!("{}", cpu_ns() - before);
}

/// Three polls on two threads, with other work between them.
fn polls() {
    let mut left = 3;
    let work = std::future::poll_fn(|_| {
        spin(2000 * US);
        allocate(100);
        {
            scope!("inner");
            spin(1000 * US);
            allocate(7);
        }
        left -= 1;
        if left == 0 { Poll::Ready(()) } else { Poll::Pending }
    });
    let mut future = pin!(work.traced("request"));
    let mut poll = || future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready();
    poll();
    spin(5000 * US);
    allocate(5000);
    thread::scope(|threads| drop(threads.spawn(&mut poll)));
    assert!(poll());

    let twice = task("entered twice");
    let _outer = twice.enter();
    let _inner = twice.enter();
    allocate(9);
    drop(task("never entered"));
}

/// Its ranges nest, and it makes no task.
fn plain_allocations() {
    allocate(3);
    scope!("outer");
    allocate(1000);
    (0..8).for_each(|_| drop(range!("inner")));
}

fn allocations() {
    scope!("outer");
    allocate(1000);
    {
        scope!("grow");
        let mut bytes = black_box(vec![0_u8; 10]);
        bytes.reserve_exact(90);
        assert!(bytes.try_reserve_exact(1 << 60).is_err());
    }
    drop(range!("nothing", text = "an argument"));
    drop(task("a task"));
    allocate(24);
}
