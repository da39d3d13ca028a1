//! Internal to `rangemark`: a rocprofiler-sdk 1.x tool that records HIP and HSA calls, kernels and copies.
//!
//! It is a library of its own because the ROCm runtime aborts a process in which `rocprofiler_configure` is
//! visible and the SDK is missing. It takes callbacks, not buffers, so each event is written as it happens.
//!
//! A failed allocation would abort the program, so the heap is used only through `try_reserve`.
//!
//! Each module uses only those before it: `abi`, `sdk`, `guard`, `agents`, `calls`, `work`, `tool`.

#![cfg(all(target_os = "linux", target_pointer_width = "64", target_endian = "little"))]
#![allow(unsafe_code, reason = "nearly every module is called by the SDK")]

mod abi;
mod agents;
mod calls;
mod guard;
mod sdk;
mod tool;
mod work;

pub use tool::rocprofiler_configure;
