//! Internal to rangemark: the library that records ITT, roctx and NVTX annotations.
//!
//! It is loaded into programs that know nothing of it, and may be called from a signal handler, an allocator or a
//! forked child. So the three interfaces use no heap and take no lock: what a program creates goes into an arena that
//! is never freed, and is found again through tables that only grow. Each C function runs its body in
//! `rangemark_recorder::guard`, which keeps a panic from reaching the caller.
//!
//! A C function states what it expects through the types of its parameters where it can: `Option<&T>` for a pointer
//! that may be null, and `CText` or `WideText` for a string. It is `unsafe` only if it takes a raw pointer besides.
//!
//! Each module uses only those before it: `sys`, `cached_name`, `strings`, `session`, `registry`, `large_set`, `open_ids`,
//! `message`, `itt`, `nvtx`, `roctx`, `level_zero`, `cuda`.

#![cfg(all(
    any(target_os = "linux", all(windows, target_arch = "x86_64")),
    target_pointer_width = "64",
    target_endian = "little"
))]

mod cached_name;
mod itt;
mod large_set;
mod message;
mod nvtx;
mod open_ids;
mod registry;
mod session;
mod strings;
mod sys;

// What only Linux has.
#[cfg(target_os = "linux")]
mod cuda;
#[cfg(target_os = "linux")]
mod level_zero;
#[cfg(target_os = "linux")]
mod roctx;
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: rangemark_level_zero::Allocator = rangemark_level_zero::Allocator::new();
