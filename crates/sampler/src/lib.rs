//! Internal to rangemark: stack samples of a program and all its descendants, taken from outside.
//!
//! Nothing is added to the program, and it is never stopped or signalled. A thread of the launcher wakes once a period:
//!
//! - The kernel has sampled the **running** threads, and left each one's registers and the top of its stack in a ring
//!   (`perf`).
//! - **Waiting** threads are found in `/proc`, and their stacks are copied while they are blocked (`waiting`). Most systems
//!   allow that only to an ancestor, which is why the launcher itself does it.
//!
//! Each copy is walked at once, by the unwind tables of the files that the process has mapped (`unwind`), so only a few
//! numbers are written for a sample. A child process looks up the names of each new address (`namer`).
//!
//! Each module uses only those before it: `chunk_file`, `cpu`, `binary`, `symbols`, `perf_map`, `namer`, `writer`,
//! `address_space`, `unwind`, `perf`, `waiting`, `thread`, `process`, `family`, `schedule`, `sampler`.

#![cfg(target_os = "linux")]

mod address_space;
mod binary;
mod chunk_file;
mod cpu;
mod family;
mod namer;
mod perf;
mod perf_map;
mod process;
mod sampler;
mod schedule;
mod symbols;
mod thread;
mod unwind;
mod waiting;
mod writer;

pub use perf::check_perf_events;
pub use sampler::{PreparedSampler, RunningSampler, SamplerOptions};
pub use writer::SizeLimit;
