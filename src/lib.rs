//! Range and task annotations that cost a load and a branch when off, reach VTune, unitrace, rocprofv3
//! or Nsight when one is attached, and otherwise go to a trace that survives a kill.
//!
//! ```
//! use rangemark::{counter, mark, range, scope, traced};
//!
//! #[traced(args(n))]
//! fn solve(n: u64) -> u64 {
//!     scope!("sum");
//!     (0..n).sum()
//! }
//!
//! for step in 0..3 {
//!     let _step = range!("step", index = step);
//!     counter("total", solve(1000 * step));
//! }
//! mark("done");
//! ```
//!
//! There is no set-up call. `RANGEMARK=summary` prints a table when the program ends,
//! `RANGEMARK=perfetto` writes a timeline, and a vendor's profiler is noticed by itself.
//!
//! | to time | use |
//! | --- | --- |
//! | a function, an `async fn` or a whole `impl` block | [`#[traced]`](traced) |
//! | the rest of a block | [`scope!`] |
//! | a span of time on one thread | [`range()`], [`range!`] |
//! | work that overlaps other work or changes thread | [`task()`], [`task!`], [`TraceFuture::traced`] |
//! | work that another thread or task does for this one | [`link()`], [`TraceFuture::linked`] |
//! | commands on an Intel GPU | [`level_zero::list_range`] |
//! | an instant | [`mark()`], [`mark!`] |
//! | a value over time | [`counter`] |
//!
//! Each range has its CPU time. With [`Allocator`] it also has its allocations.
//!
//! # Features
//!
//! A library asks for `macros` alone (`default-features = false`). Its annotations compile to nothing
//! until the final binary turns on a place for them to go. They are for 64-bit Linux, Windows and macOS, and compile to
//! nothing elsewhere.
//!
//! | feature | default | gives |
//! | --- | --- | --- |
//! | `macros` | yes | `#[traced]` |
//! | `record` | yes | the trace, the summary and the Perfetto file |
//! | `itt` | yes | VTune and unitrace; needs a C compiler |
//! | `roctx` | yes | rocprofv3 and AMD's other profilers, on Linux |
//! | `nvtx` | yes | Nsight |
//! | `level-zero` | yes | Intel GPU work in the trace, on Linux |
//! | `cuda` | no | NVIDIA GPU work in the trace, on Linux |
//! | `tracing` | no | `TracingLayer`, which turns the spans of `tracing` into ranges |
//! | `disabled` | no | the same API, with every annotation compiled to nothing |
//!
//! <!-- Each module uses only those before it: `value`, `naming`, `finding`, `sys`, `vendor`, `engine`, `inert`, `allocator`,
//! `config`, `range`, `link`, `task`, `domain`, `future`, `callsite`, `expansion`, `level_zero`, `layer`, `macros`. -->

#![warn(missing_docs)]

mod allocator;
mod callsite;
mod config;
mod domain;
mod expansion;
mod finding;
mod future;
#[cfg(feature = "tracing")]
mod layer;
pub mod level_zero;
mod link;
mod macros;
mod naming;
mod range;
mod sys;
mod task;
mod value;

cfg_if::cfg_if! {
    if #[cfg(all(
        any(target_os = "linux", target_os = "macos", windows),
        target_pointer_width = "64",
        target_endian = "little",
        any(feature = "record", feature = "itt", feature = "roctx", feature = "nvtx"),
        not(feature = "disabled"),
    ))] {
        mod engine;
        mod vendor;

        /// What the bindings for other languages are built on. Not part of the API.
        #[cfg(feature = "__bindings")]
        #[doc(hidden)]
        pub mod __engine {
            pub use crate::engine::*;
        }
    } else {
        mod inert;
        use inert as engine;
    }
}

pub use allocator::Allocator;
pub use config::{AlreadyStarted, Config};
pub use domain::{Domain, counter, mark, range, task};
pub use future::{Linked, TraceFuture, Traced};
#[cfg(feature = "tracing")]
pub use layer::TracingLayer;
pub use link::{Link, link};
pub use range::Range;
pub use task::Task;
pub use value::{Number, Value};

/// Times every call of a function, or of each method in an `impl` block or trait.
///
/// ```
/// use rangemark::{Domain, traced};
///
/// static DB: Domain = Domain::new("db");
///
/// #[traced] // `load`
/// fn load() {}
///
/// #[traced(name = "solve", domain = DB, args(n, rows = table.len()))]
/// fn solve_table(n: usize, table: &[f64]) {}
///
/// struct Store;
///
/// #[traced(domain = "store")]
/// impl Store {
///     async fn fetch(&self) {} // `Store::fetch`
///
///     #[traced(skip)]
///     fn len(&self) -> usize { 0 }
/// }
/// # load();
/// # solve_table(1, &[]);
/// ```
///
/// | option | meaning |
/// | --- | --- |
/// | `name = "…"` | in place of `function` or `Type::method` |
/// | `domain = …` | a `static` [`Domain`], or a string |
/// | `args(a, b = expression)` | the [`Value`]s to record; evaluated only when someone listens |
/// | `skip` | leaves out one method of a traced block |
/// | `crate = path` | where `rangemark` is, if renamed or re-exported |
///
/// A plain function is a [`Range`]. An `async fn` is a [`Task`] from its first poll to its end, with a
/// range for each poll. So are an `async_trait` method and a function that returns `impl Future` or ends
/// in an `async` block, counted from the call. In a block, `const fn`s are left out.
///
/// Borrows, the order of drops, type inference, `Send`, `#[track_caller]` and the compiler's warnings are
/// what they were. A future grows by a few words, and by at most one copy of the function's parameters.
/// An `async fn` that returns `impl Fn(…)` is a task with no ranges for its polls.
#[cfg(feature = "macros")]
pub use rangemark_macros::traced;

/// Whether annotations go anywhere at this moment. Use it to skip work that is done only for them.
///
/// ```
/// # let queue = [1, 2, 3];
/// if rangemark::enabled() {
///     rangemark::counter("queued_bytes", queue.iter().sum::<u64>());
/// }
/// ```
#[inline]
#[must_use]
pub fn enabled() -> bool {
    engine::flag().is_on() && engine::enabled()
}

/// Stops collecting in the whole process, and asks a vendor's profiler to do the same.
///
/// Ranges and tasks that are open still end. Pauses do not nest: one [`resume`] undoes them all.
///
/// ```
/// rangemark::pause();
/// assert!(!rangemark::enabled());
/// // … warm up …
/// rangemark::resume();
/// ```
#[inline]
pub fn pause() {
    engine::set_paused(true);
}

/// Collects again after [`pause`], after `RANGEMARK=paused`, or in a profiler that was started paused.
#[inline]
pub fn resume() {
    engine::set_paused(false);
}

/// Keeps what the flight recorder holds now, as a trace of its own under the trace's `snapshots/`.
///
/// The calling thread makes the copy, which takes about half a millisecond for each MiB. It does nothing unless the program
/// records with `--keep-last` or `RANGEMARK_KEEP_LAST`, nor within a second or more of the last snapshot.
///
/// ```
/// # let response: Result<(), ()> = Err(());
/// if response.is_err() {
///     rangemark::snapshot("failed request");
/// }
/// ```
#[inline]
pub fn snapshot(reason: &str) {
    if engine::flag().is_on() {
        engine::snapshot(reason);
    }
}

/// What the macros expand to, and what the `rangemark` command calls. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::callsite::{ArgumentKey, Callsite, CallsiteVisit, WantedName};
    pub use crate::domain::APP;
    pub use crate::engine::{Argument, find_profilers};
    pub use crate::expansion::{MaybePointer, NoPointer, ReturnTypeHint, TaskSlot, call_in_task, in_task};
    pub use crate::finding::BackendFinding;
    pub use crate::naming::CallsiteName;
    #[cfg(feature = "macros")]
    pub use rangemark_macros::traced_last;
}
