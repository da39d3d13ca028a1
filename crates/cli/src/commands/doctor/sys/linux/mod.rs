//! The checks of what only Linux has.
//!
//! Each module uses only those before it: `sampling`, `cuda`, `level_zero`, `hip`.

mod cuda;
mod hip;
mod level_zero;
mod sampling;

pub use cuda::check as check_cuda;
pub use hip::check as check_hip;
pub use level_zero::check as check_level_zero;
pub use sampling::check as check_sampling;
