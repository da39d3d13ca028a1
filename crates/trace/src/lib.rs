//! Internal to rangemark: trace files as one event stream, and no more on top of that than `RANGEMARK=summary` and
//! `RANGEMARK=perfetto` need as a program exits.
//!
//! [`Trace::open`] indexes the files, and [`Trace::read`] feeds their events to a [`Sink`].
//!
//! Every annotated program compiles this crate, and it is the largest part of that build. So it prefers `for` loops to
//! iterator adapters, which cost the compiler several times as much, and has one sort and two types of hash map. What
//! only the command calls is generic, `#[inline]` or behind a feature, so that a traced program does not compile it.
//!
//! Each module uses only those before it: `sys`, `sort`, `maps`, `parallel`, `error`, `model`, `sink`, `device`, `clock`,
//! `text`, `fold`, `runs`, `index`, `trace`, `follow`, `stream`, `findings`, `reading`, `sliced_reading`, `thread_reader`,
//! `chunks`, `timeline`, `perfetto`, `stats`, `summary`, `at_exit`, `writer`.

#[cfg(feature = "at-exit")]
pub mod at_exit;
pub mod chunks;
mod clock;
mod device;
mod error;
mod findings;
pub mod fold;
#[cfg(feature = "follow")]
pub mod follow;
mod index;
mod maps;
mod model;
mod parallel;
pub mod perfetto;
mod reading;
pub mod runs;
mod sink;
#[cfg(feature = "seek")]
mod sliced_reading;
mod sort;
pub mod stats;
mod stream;
mod summary;
pub mod sys;
pub mod text;
#[cfg(feature = "seek")]
mod thread_reader;
pub mod timeline;
mod trace;
#[cfg(feature = "writer")]
pub mod writer;

pub use device::{Device, Queue};
pub use error::{Error, Problem};
pub use findings::Findings;
pub use model::*;
pub use parallel::lock;
pub use rangemark_format::device::{DeviceCopy, Dim3, Launch};
pub use rangemark_format::{Count, Kind, Memory, Source, Vendor};
pub use reading::Reading;
pub use sink::{Selection, Sink};
pub use summary::{summary, summary_below};
#[cfg(feature = "seek")]
pub use thread_reader::{RecordingRate, ThreadReader};
pub use trace::Trace;
