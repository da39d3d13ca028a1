//! Internal to rangemark: the C declarations of NVTX 3, for 64-bit targets.
//!
//! NVTX has no library. Each binary that uses it (a *client*) holds tables of function pointers, and asks a *tool*
//! to fill them. The `rangemark` crate is a client and the collector is a tool, so both build on these declarations.
//! They are written out because NVIDIA's own `nvtx-sys` needs libclang to build.
//!
//! Each module uses only those before it: `event`, `injection`, `extension`, `payload`, `counters`.

#![no_std]
#![cfg(target_pointer_width = "64")]

pub mod counters;
pub mod event;
pub mod extension;
pub mod injection;
pub mod payload;
