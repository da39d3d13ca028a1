//! A server that names things after its requests. The arguments are a case and a count.

use std::collections::VecDeque;
use std::io::BufRead;
use std::time::{Duration, Instant};

use rangemark::{Domain, counter, mark, range, scope, task};

static DB: Domain = Domain::new("db");

/// Each way of giving a name, once for each request.
fn every_form(id: u64) {
    let request = task(&format!("request {id}"));
    let _poll = request.enter();
    let _route = range(&format!("GET /users/{id}"));
    let mut table = format!("users_{id}");
    // An argument may change the text that the name came from.
    scope!(domain: DB, &table, length = std::mem::take(&mut table).len());
    scope!(&format!("render {id:x}{:08x}", u64::from(u32::MAX) + id));
    mark(&format!("hit {id}"));
    counter(&format!("depth {id}"), id);
}

/// Has old work open under names of its own while it serves, says so, and waits for stdin to close.
fn stuck(count: u64) {
    (0..1000).for_each(|id| drop(range(&format!("warm up {id}"))));
    let [hung, polled, slow] = ["hung", "polled", "slow"].map(|name| task(&format!("{name} task 7")));
    let _long = task(&"long ".repeat(100));
    let _connection = range(&format!("connection {count}"));
    let _poll = polled.enter();
    scope!(domain: DB, &format!("transaction {count}"));
    (0..count).for_each(|id| drop(range(&format!("GET /users/{id}"))));
    drop(slow.enter());
    drop(slow);
    println!("stuck");
    std::io::stdin().lock().lines().count();
    drop(hung);
}

/// Keeps this many short tasks open, for ever.
fn churn(count: u64) {
    let mut open: VecDeque<_> = (0..count).map(|_| task("request")).collect();
    for round in 0_u64.. {
        open.push_back(task("request"));
        open.pop_front();
        if round == 200_000 {
            println!("churning");
        }
    }
}

/// Makes a range every 10 µs until stdin closes. Then prints, in seconds, how
/// long it ran, the first annotation, the longest of the others, and the sum of those that took over a millisecond.
fn steady() {
    let stdin = std::thread::spawn(|| std::io::stdin().lock().lines().count());
    let started = Instant::now();
    scope!("serve");
    let (first, mut longest, mut stalled) = (started.elapsed(), Duration::ZERO, Duration::ZERO);
    println!("serving");
    while !stdin.is_finished() {
        let before = Instant::now();
        drop(range("step"));
        let taken = before.elapsed();
        longest = longest.max(taken);
        if taken > Duration::from_millis(1) {
            stalled += taken;
        }
        while before.elapsed() < Duration::from_micros(10) {}
    }
    println!("{:?}", [started.elapsed(), first, longest, stalled].map(|time| time.as_secs_f64()));
}

fn main() {
    let argument = |index| std::env::args().nth(index).expect("an argument");
    let count = || argument(2).parse().expect("a number");
    match argument(1).as_str() {
        "every-form" => (0..count()).for_each(every_form),
        "stuck" => stuck(count()),
        "churn" => churn(count()),
        "steady" => steady(),
        "open-tasks" => {
            std::mem::forget((0..count()).map(|id| task(&format!("task {id}"))).collect::<Vec<_>>())
        }
        other => panic!("no case {other}"),
    }
}
