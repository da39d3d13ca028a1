//! Threads and exits that need nothing but the standard library, so that each system's backend can be put through them.
//! The argument names the case. Each ends with status 7, unless it says otherwise.

use std::time::{Duration, Instant};
use std::{env, fs, io, process, thread};

use rangemark::{range, scope};

struct Annotates;

impl Drop for Annotates {
    fn drop(&mut self) {
        scope!("in destructor");
    }
}

thread_local! {
    static LAST: Annotates = const { Annotates };
}

/// They make new names and new threads, so that an exit finds them anywhere in the recorder.
fn start_busy_threads() {
    thread::spawn(|| (0..u64::MAX).for_each(|index| drop(range(&format!("name {}", index % 5000)))));
    thread::spawn(|| {
        loop {
            thread::spawn(|| drop(range("short"))).join().unwrap();
        }
    });
    thread::sleep(Duration::from_millis(30));
}

fn spin_and_sleep(milliseconds: u64) {
    for _ in 0..5 {
        let spinning = range("spin");
        let started = Instant::now();
        while started.elapsed() < Duration::from_millis(milliseconds) {}
        drop(spinning);
        scope!("sleep");
        thread::sleep(Duration::from_millis(milliseconds));
    }
}

fn many_threads() {
    for _ in 0..2000 {
        let named = thread::Builder::new().name("рабочий поток 漢 with a long name".into());
        named.spawn(|| LAST.with(|_| drop(range("on thread")))).unwrap().join().unwrap();
    }
}

/// The first range starts the recorder, and later ones fill and drain its buffer.
fn keep_last_error() {
    for _ in 0..3 {
        let error = fs::File::open("missing").unwrap_err().raw_os_error();
        (0..100_000).for_each(|_| drop(range("step")));
        assert_eq!(io::Error::last_os_error().raw_os_error(), error);
    }
}

fn main() -> process::ExitCode {
    let arguments: Vec<String> = env::args().collect();
    if arguments[1] == "last-error" {
        keep_last_error();
    }
    drop(range("work"));
    match arguments[1].as_str() {
        "last-error" => {}
        "return" => start_busy_threads(),
        "exit" => {
            start_busy_threads();
            process::exit(arguments.get(2).map_or(7, |code| code.parse().unwrap()));
        }
        "exit-elsewhere" => drop(thread::spawn(|| process::exit(7)).join()),
        "abort" => {
            scope!("dying");
            process::abort();
        }
        "cpu" => spin_and_sleep(arguments[2].parse().unwrap()),
        "threads" => many_threads(),
        "run" => drop(process::Command::new(&arguments[2]).args(&arguments[3..]).status().unwrap()),
        // It kills the program that it runs once there is a file called `kill-now`.
        "kill" => {
            let mut child = process::Command::new(&arguments[2]).args(&arguments[3..]).spawn().unwrap();
            while !fs::exists("kill-now").unwrap() {
                thread::sleep(Duration::from_millis(10));
            }
            child.kill().unwrap();
            child.wait().unwrap();
        }
        other => panic!("no case {other}"),
    }
    7.into()
}
