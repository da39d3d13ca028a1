//! The floor, and the crate.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::hint::black_box;
use std::time::Instant;

use rangemark::{Range, link, range, scope, task, traced};
use rangemark_benches::{Job, Names};

fn tick() -> u64 {
    // SAFETY: every CPU of the kind has the instruction.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        let tick = std::arch::x86_64::_rdtsc();
        #[cfg(target_arch = "aarch64")]
        let tick;
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, cntvct_el0", out(reg) tick);
        tick
    }
}

#[traced]
#[inline(never)]
fn step(index: u64) -> u64 {
    black_box(index)
}

#[inline(never)]
fn bare(index: u64) -> u64 {
    black_box(index)
}

/// Each pair begins a range, and ends the oldest of those open.
fn oldest_first(job: &Job, count: usize) {
    thread_local!(static OPEN: RefCell<VecDeque<Range>> = RefCell::default());
    OPEN.with_borrow_mut(|open| open.extend((0..count).map(|_| range!("step"))));
    job.time(|_| {
        OPEN.with_borrow_mut(|open| {
            open.push_back(range!("step"));
            open.pop_front();
        });
    });
}

fn main() {
    let job = Job::from_arguments();
    match job.case.as_str() {
        "floor" => job.time(|_| _ = black_box(tick().wrapping_sub(tick()))),
        "function" => job.time(|_| drop(range("step"))),
        "macro" => job.time(|_| drop(range!("step"))),
        "traced" => job.time(|index| _ = step(index)),
        "bare" => job.time(|index| _ = bare(index)),
        "loop" => job.time(|index| _ = black_box(index)),
        "loop with a range" => job.time(|index| {
            scope!("step");
            black_box(index);
        }),
        "names" => {
            let names: [String; 1000] = std::array::from_fn(|index| format!("step {index}"));
            job.time(|index| drop(range(&names[index as usize % names.len()])));
        }
        "new names" => {
            let names = Names::new(job.pairs);
            job.time(|index| drop(range(names.get(index))));
        }
        "30 open" => oldest_first(&job, 30),
        "3,000 open" => oldest_first(&job, 3000),
        "distinct names" => job.time(|index| drop(range(&format!("request number {index}")))),
        "arguments" => job.time(|index| drop(range!("step", index = index, size = 4096))),
        "task" => job.time(|_| drop(task!("step"))),
        "link" => job.time(|_| _ = black_box(link())),
        "entered link" => job.time(|_| drop(link().enter())),
        "entered task" => job.time(|_| drop(task!("step").enter())),
        "first" => {
            let started = Instant::now();
            drop(range!("step"));
            println!("{}", started.elapsed().as_nanos());
        }
        other => panic!("no case {other}"),
    }
}
