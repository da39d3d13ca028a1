//! Does what each line of its input says, and answers with a line. It lets a test decide what has happened when.

use std::collections::HashMap;
use std::io::BufRead;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rangemark::{Range, Task, counter, range, scope, task};

/// Makes numbered ranges for ever.
fn count_up() {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let thread = NEXT.fetch_add(1, Ordering::Relaxed);
    for index in 0_u64.. {
        scope!("numbered", thread = thread, index = index);
    }
}

/// The answer is how many nanoseconds it took.
fn main() {
    let mut ranges: Vec<Range> = Vec::new();
    let mut tasks: HashMap<String, Task> = HashMap::new();
    for line in std::io::stdin().lock().lines() {
        let line = line.unwrap();
        let started = Instant::now();
        let words: Vec<_> = line.split(' ').collect();
        let number = |index: usize| words[index].parse::<u64>().unwrap();
        match words[..] {
            ["push", name] => ranges.push(range(name)),
            ["pop"] => drop(ranges.pop()),
            ["begin", name] => drop(tasks.insert(name.into(), task(name))),
            ["enter", name] => ranges.push(tasks[name].enter()),
            ["end", name] => {
                let task = tasks.remove(name);
                thread::spawn(move || drop(task)).join().unwrap();
            }
            ["repeat", name, _] => (0..number(2)).for_each(|_| drop(range(name))),
            ["names", _] => (0..number(1)).for_each(|id| drop(range(&format!("name{id}")))),
            ["spin", name, _] => {
                while started.elapsed() < Duration::from_millis(number(2)) {
                    drop(range(name));
                }
            }
            ["sleep", _] => thread::sleep(Duration::from_millis(number(1))),
            ["counter", name, _] => counter(name, number(2)),
            ["pause"] => rangemark::pause(),
            ["resume"] => rangemark::resume(),
            ["thread"] => drop(thread::spawn(count_up)),
            ["snapshot", ..] => rangemark::snapshot(&words[1..].join(" ")),
            _ => panic!("cannot {line}"),
        }
        println!("{}", started.elapsed().as_nanos());
    }
}
