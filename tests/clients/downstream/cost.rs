//! Repeats the case that its first argument names, for counting instructions.

use std::hint::black_box;

use rangemark::{range, scope, traced};

#[inline(never)]
fn opaque(n: u64) -> u64 {
    black_box(n)
}

#[inline(never)]
fn bare_leaf(n: u64) -> u64 {
    black_box(n)
}

#[inline(never)]
#[traced]
fn traced_leaf(n: u64) -> u64 {
    black_box(n)
}

#[inline(never)]
fn bare_arithmetic(n: u64) -> u64 {
    n.wrapping_mul(31) ^ (n >> 3)
}

#[inline(never)]
#[traced]
fn traced_arithmetic(n: u64) -> u64 {
    n.wrapping_mul(31) ^ (n >> 3)
}

#[inline(never)]
fn bare_caller(n: u64) -> u64 {
    opaque(opaque(n) + 1) + n
}

#[inline(never)]
#[traced]
fn traced_caller(n: u64) -> u64 {
    opaque(opaque(n) + 1) + n
}

#[inline(never)]
fn bare_large(n: u64) -> u64 {
    (0..opaque(2)).map(|step| opaque(n + step)).sum::<u64>() + n
}

#[inline(never)]
#[traced]
fn traced_large(n: u64) -> u64 {
    (0..opaque(2)).map(|step| opaque(n + step)).sum::<u64>() + n
}

#[inline(never)]
fn repeat(times: u64, body: impl Fn(u64) -> u64) {
    for n in 0..times {
        black_box(body(n));
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let times = arguments[2].parse().unwrap();
    match arguments[1].as_str() {
        "bare-loop" => repeat(times, black_box),
        "function-loop" => repeat(times, |n| {
            let _guard = range("step");
            black_box(n)
        }),
        "macro-loop" => repeat(times, |n| {
            scope!("step");
            black_box(n)
        }),
        "arguments-loop" => repeat(times, |n| {
            scope!("step", n = n, times = times);
            black_box(n)
        }),
        "task-loop" => repeat(times, |n| {
            let _task = rangemark::task!("step");
            black_box(n)
        }),
        "bare-leaf" => repeat(times, bare_leaf),
        "traced-leaf" => repeat(times, traced_leaf),
        "bare-arithmetic" => repeat(times, bare_arithmetic),
        "traced-arithmetic" => repeat(times, traced_arithmetic),
        "bare-caller" => repeat(times, bare_caller),
        "traced-caller" => repeat(times, traced_caller),
        "bare-large" => repeat(times, bare_large),
        "traced-large" => repeat(times, traced_large),
        other => panic!("no case {other}"),
    }
}
