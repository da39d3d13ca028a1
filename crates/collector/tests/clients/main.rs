//! Calls the collector as its clients do, and compares the trace with a snapshot.
//!
//! `UPDATE_EXPECT=1 cargo test -p rangemark-collector` rewrites the snapshots.

#![cfg(all(
    any(target_os = "linux", all(windows, target_arch = "x86_64")),
    target_pointer_width = "64",
    target_endian = "little"
))]
#![allow(unsafe_code)]

// The tests name only its exported symbols.
extern crate rangemark_collector;

mod harness;
#[cfg(all(
    any(target_env = "gnu", target_env = "msvc"),
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod itt;
mod nvtx;
mod nvtx_client;
mod nvtx_extensions;
#[cfg(target_os = "linux")]
mod roctx;
mod sys;
