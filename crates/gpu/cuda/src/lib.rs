//! Internal to `rangemark`: records CUDA's calls, kernels and copies through CUPTI 12 or 13, which it loads at run time.
//!
//! ```text
//! the program's thread    cuLaunchKernel ─► callback ─► the call and the launch are written ─► ledger
//!                                                                                                │ by correlation id
//! our thread, or CUPTI's  buffers of activity records ─► what ran is written, with its times ◄───┘
//! ```
//!
//! So a launch is in the trace when its call returns, and one that never gets times is known by name.
//!
//! A failed allocation would abort the program, so the heap is used only through `try_reserve` and `calloc`.
//!
//! Each module uses only those before it: `abi`, `library`, `driver`, `cupti`, `search`, `options`, `calls`, `graphs`,
//! `kernels`, `devices`, `autograd`, `ledger`, `activity`, `buffers`, `flush`, `tracer`, `attach`.

#![cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
#![allow(unsafe_code, reason = "nearly every module calls CUPTI, or is called by it")]
#![allow(clippy::result_large_err, reason = "an error holds its text, since it may not allocate")]

mod abi;
mod activity;
mod attach;
mod autograd;
mod buffers;
mod calls;
mod cupti;
mod devices;
mod driver;
mod flush;
mod graphs;
mod kernels;
mod ledger;
mod library;
mod options;
mod search;
mod tracer;

pub use attach::attach;
pub use driver::Driver;
pub use search::{FoundCupti, find_cupti};
