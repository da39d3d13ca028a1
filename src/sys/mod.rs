//! The GPU tracers, which only Linux has. What the vendors' profilers need of the system is in `vendor/sys`.
//!
//! Each module uses only those before it: `level_zero`, `no_level_zero`.
#![allow(dead_code, unused_imports, reason = "a build with no engine uses little of it")]

/// Whether a feature is all that a missing tracer lacks.
pub const HAS_GPU_TRACERS: bool = cfg!(target_os = "linux");

cfg_if::cfg_if! {
    if #[cfg(all(
        all(target_os = "linux", target_pointer_width = "64", target_endian = "little"),
        feature = "level-zero",
        not(feature = "disabled"),
    ))] {
        pub mod level_zero;
    } else {
        pub mod no_level_zero;
        pub use no_level_zero as level_zero;
    }
}

cfg_if::cfg_if! {
    if #[cfg(all(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"), feature = "cuda"))] {
        pub const ATTACH_CUDA: Option<fn()> = Some(rangemark_cuda::attach);
    } else {
        pub const ATTACH_CUDA: Option<fn()> = None;
    }
}
