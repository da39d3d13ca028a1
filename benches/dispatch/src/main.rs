//! Start it through `run`, which supplies a collector that does nothing, and the filter.

use std::hint::black_box;
use std::time::Instant;

use ittapi::{Domain, StringHandle, Task};

#[inline(never)]
fn bare(n: u64) -> u64 {
    black_box(n)
}

#[inline(never)]
#[rangemark::traced]
fn filtered(n: u64) -> u64 {
    black_box(n)
}

fn ticks() -> u64 {
    let ticks;
    // SAFETY: it only reads the counter.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        (ticks = std::arch::x86_64::_rdtsc());
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks);
    }
    ticks
}

/// Nanoseconds a call, in one short round.
fn round<T>(body: impl Fn() -> T) -> f64 {
    const CALLS: u32 = 20_000;
    let start = Instant::now();
    (0..CALLS).for_each(|_| drop(body()));
    start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
}

fn main() {
    assert!(rangemark::enabled(), "no collector is attached");
    let (domain, name) = (Domain::new("app"), StringHandle::new("step"));
    // SAFETY: the handle is a bare pointer with no destructor; `Task::begin` just takes it by value.
    let handle = || unsafe { std::ptr::read(&name) };
    let cases: [(&str, &dyn Fn() -> f64); 6] = [
        ("floor: two tick reads", &|| round(|| black_box((ticks(), ticks())))),
        ("ittapi, handle made beforehand", &|| round(|| Task::begin(&domain, handle()))),
        ("range!(literal) to ITT", &|| round(|| rangemark::range!("step"))),
        ("range(&str) to ITT", &|| round(|| rangemark::range("step"))),
        ("a bare function", &|| round(|| bare(1))),
        ("the same, #[traced] and filtered out", &|| round(|| filtered(1))),
    ];
    // The cases take turns, so that each gets its share of the machine's quiet moments.
    let mut best = [f64::INFINITY; 6];
    for _ in 0..2000 {
        best.iter_mut().zip(&cases).for_each(|(best, (_, case))| *best = best.min(case()));
    }
    for (best, (label, _)) in best.iter().zip(&cases) {
        println!("{best:6.1} ns  {label}");
    }
}
