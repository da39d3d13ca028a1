//! A program annotated with Intel's crate alone.

use ittapi::{Domain, Event, Task};

fn main() {
    let domain = Domain::new("app");
    let outer = Task::begin(&domain, "a");
    drop(Task::begin(&domain, "b"));
    drop(outer);
    drop(Event::new("event").start());
    ittapi::pause();
    drop(Task::begin(&domain, "hidden"));
    ittapi::resume();
    drop(Task::begin(&domain, "c"));
}
