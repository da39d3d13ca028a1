//! Internal to rangemark: the library that records ITT, roctx and NVTX annotations.

#![cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]

mod itt;
mod large_set;
mod level_zero;
mod message;
mod nvtx;
mod open;
mod registry;
mod roctx;
mod session;
mod wide;

#[global_allocator]
static ALLOCATOR: rangemark_level_zero::Allocator = rangemark_level_zero::Allocator::new();
