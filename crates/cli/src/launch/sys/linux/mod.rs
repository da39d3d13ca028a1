//! What only a launch on Linux has.
//!
//! Each module uses only those before it: `collector`, `rocm`, `runtimes`, `sampling`.

mod collector;
pub mod rocm;
mod runtimes;
mod sampling;

pub use collector::{collector_variables, unpack_collector};
pub use runtimes::{choose_gpu_runtimes, explain_no_cuda, gpu_variables};
pub use sampling::Sampling;
