//! The checks that depend on the system.
//!
//! Each module uses only those before it: `linux`, `elsewhere`.

#[cfg(not(target_os = "linux"))]
mod elsewhere;
#[cfg(target_os = "linux")]
mod linux;

#[cfg(not(target_os = "linux"))]
pub use elsewhere::{
    say_so as check_cuda, say_so as check_hip, say_so as check_level_zero, say_so as check_sampling,
};
#[cfg(target_os = "linux")]
pub use linux::*;
