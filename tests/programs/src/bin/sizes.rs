//! `sizes SHAPE COUNT [MORE]`: traces that are large in one way each. The same arguments give the same events.
//!
//! | shape | `COUNT` | `MORE` |
//! | --- | --- | --- |
//! | `names` | ranges, each with a name of its own | threads that share the work |
//! | `paths` | ranges in random call paths | threads that share the work |
//! | `nested` | ranges of six depths, in steps of some 100,000 | threads that share the work |
//! | `polled` | tasks, one after the other, each polled once | |
//! | `oldest-first` | ranges that end in the order in which they began | how many are open at once |
//! | `tasks` | tasks that are all open at once | |
//! | `threads` | threads, one after the other, each with one range more than the last | |
//! | `processes` | forked processes of one range each | |
#![allow(unsafe_code)]

use std::collections::VecDeque;

use fastrand::Rng;

/// 250,000 of these fit in the recorder's table of names.
const NAME_LETTERS: usize = 32;
const PATH_DEPTH: usize = 25;

fn main() {
    let argument = |index| std::env::args().nth(index).map_or(1, |word| word.parse().expect("a number"));
    let (count, more): (usize, usize) = (argument(2), argument(3));
    match std::env::args().nth(1).expect("a shape").as_str() {
        "names" => on_threads(more, |random| names(count / more, random)),
        "paths" => on_threads(more, |random| paths(count / more, random)),
        "nested" => on_threads(more, |random| nested(count / more, random)),
        "polled" => (0..count).for_each(|_| drop(rangemark::task("request").enter())),
        "oldest-first" => oldest_first(count, more),
        "tasks" => drop(Vec::from_iter((0..count).map(|_| rangemark::task("request")))),
        "threads" => threads(count),
        "processes" => processes(count),
        other => panic!("no shape is called {other}"),
    }
}

fn on_threads(count: usize, work: impl Fn(&mut Rng) + Sync) {
    std::thread::scope(|scope| {
        for seed in 0..count as u64 {
            let work = &work;
            scope.spawn(move || work(&mut Rng::with_seed(seed)));
        }
    });
}

/// Random letters, so that no two names are alike.
fn word(letters: usize, random: &mut Rng) -> String {
    (0..letters).map(|_| random.lowercase()).collect()
}

fn names(count: usize, random: &mut Rng) {
    for _ in 0..count {
        drop(rangemark::range(&word(NAME_LETTERS, random)));
    }
}

fn paths(count: usize, random: &mut Rng) {
    let mut same_on_each_thread = Rng::with_seed(0);
    let names: Vec<_> = (0..50).map(|_| word(16, &mut same_on_each_thread)).collect();
    for _ in 0..count / PATH_DEPTH {
        let mut open: Vec<_> =
            (0..PATH_DEPTH).map(|_| rangemark::range(&names[random.usize(..names.len())])).collect();
        while open.pop().is_some() {}
    }
}

fn nested(mut left: usize, random: &mut Rng) {
    fn within(depth: usize, left: &mut usize, random: &mut Rng) {
        const NAMES: [[&str; 2]; 6] = [
            ["main"; 2],
            ["step"; 2],
            ["forward", "backward"],
            ["layer", "block"],
            ["matmul", "norm"],
            ["load", "store"],
        ];
        const MOST_CHILDREN: [usize; 6] = [usize::MAX, 4, 2000, 20, 6, 0];
        let _range = rangemark::range(NAMES[depth][random.usize(..2)]);
        *left -= 1;
        let mut children = random.usize(..=MOST_CHILDREN[depth]);
        while children > 0 && *left > 0 {
            children -= 1;
            within(depth + 1, left, random);
        }
    }
    within(0, &mut left, random);
}

fn oldest_first(count: usize, max_open: usize) {
    let _outer = rangemark::range("serve");
    let mut open = VecDeque::new();
    for name in ["read", "write", "flush"].iter().cycle().take(count) {
        if open.len() == max_open {
            open.pop_front();
        }
        open.push_back(rangemark::range(name));
    }
}

fn threads(count: usize) {
    for ranges in 1..=count {
        let work = move || (0..ranges).for_each(|_| drop(rangemark::range("work")));
        std::thread::spawn(work).join().expect("no panic");
    }
}

fn processes(count: usize) {
    drop(rangemark::range("start"));
    for _ in 0..count {
        // SAFETY: this process has one thread.
        let child = unsafe { libc::fork() };
        assert!(child >= 0, "cannot fork");
        if child == 0 {
            drop(rangemark::range("work"));
            std::process::exit(0);
        }
        // SAFETY: the status may be null.
        unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
    }
}
