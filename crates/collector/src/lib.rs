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
//! Each module uses only those before it: `cached_name`, `strings`, `session`, `registry`, `large_set`, `open_ids`,
//! `message`, `itt`, `nvtx`, `roctx`, `level_zero`, `cuda`.

#![cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]

mod cached_name;
mod cuda;
mod itt;
mod large_set;
mod level_zero;
mod message;
mod nvtx;
mod open_ids;
mod registry;
mod roctx;
mod session;
mod strings;

#[global_allocator]
static ALLOCATOR: rangemark_level_zero::Allocator = rangemark_level_zero::Allocator::new();
