//! What differs between the C interfaces of Linux and Windows. `linux` says what each item is for.
//!
//! Each module uses only those before it: `linux`, `windows`.
#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
mod linux;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub(crate) use linux::*;
#[cfg(windows)]
pub(crate) use windows::*;
