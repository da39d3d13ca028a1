//! A library that holds the crate, for programs to load and unload.
#![allow(unsafe_code)]

/// Makes one range.
#[rangemark::traced]
#[unsafe(no_mangle)]
pub extern "C" fn in_library() {}
