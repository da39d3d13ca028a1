//! Spans and events of `tracing`, among our own ranges. The argument names the scenario.

use std::time::Duration;

use tracing::{Instrument, field, info, info_span};
use tracing_subscriber::prelude::*;

#[global_allocator]
static HEAP: rangemark::Allocator = rangemark::Allocator::new(std::alloc::System);

struct Unprintable;

impl std::fmt::Debug for Unprintable {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("half").and(Err(std::fmt::Error))
    }
}

fn main() {
    tracing_subscriber::registry().with(rangemark::TracingLayer::new()).init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    match std::env::args().nth(1).expect("a scenario").as_str() {
        "nesting" => nesting(),
        "late-fields" => late_fields(),
        "log" => log::warn!(target: "old::library", "disk {}% full", 90),
        "requests" => {
            (0..10).for_each(|id| runtime.block_on(request().instrument(info_span!("request", id))))
        }
        "many" => {
            (0..100_000).for_each(|_| info_span!("outer").in_scope(|| info_span!("inner").in_scope(|| ())))
        }
        "allocations" => {
            // The registry of spans allocates as it is first used.
            allocate_in_span();
            rangemark::scope!("ours");
            allocate_in_span();
        }
        "killed" => {
            let span = info_span!("request");
            span.in_scope(|| ());
            std::process::abort();
        }
        other => panic!("no scenario {other}"),
    }
}

fn allocate_in_span() {
    let _span = info_span!("span", text = "kept by the layer", shape = ?[1, 2]).entered();
    info!(text = "formatted by the layer");
    std::hint::black_box(Vec::<u8>::with_capacity(64));
}

fn nesting() {
    rangemark::scope!("ours");
    info_span!(target: "dependency", "theirs", rows = 3, shape = ?[1, 2]).in_scope(|| {
        rangemark::scope!("inside");
        info!(name: "retry", attempt = 2, odd = ?Unprintable, "trying again");
    });
    let (first, second) = (info_span!("first").entered(), info_span!("second").entered());
    drop((first, second));
}

fn late_fields() {
    let inside = info_span!("inside", table = "pets", rows = field::Empty).entered();
    inside.record("rows", 7);
    drop(inside);

    let before = info_span!("before", rows = field::Empty);
    before.record("rows", 1).in_scope(|| ());
    drop(before);

    let after = info_span!("after", rows = 1, status = field::Empty);
    after.in_scope(|| ());
    after.record("rows", 2).record("status", 200);
    drop(after);

    info_span!("never entered", rows = field::Empty).record("rows", 3);
}

async fn request() {
    info_span!("parse").in_scope(|| ());
    tokio::time::sleep(Duration::from_millis(50)).instrument(info_span!("query")).await;
}
