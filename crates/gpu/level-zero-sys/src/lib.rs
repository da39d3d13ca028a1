//! Declarations for the part of oneAPI Level Zero that a tracer needs, loaded at run time.
//!
//! Nothing is linked, so a program that uses this crate starts on a machine with no Level Zero. Names are
//! those of `ze_api.h`. A function that the installed loader lacks returns
//! [`ZE_RESULT_ERROR_UNSUPPORTED_FEATURE`], as one that the driver lacks does.
//!
//! ```
//! use level_zero_sys::{Loader, ZE_RESULT_SUCCESS};
//!
//! match Loader::open() {
//!     // SAFETY: zero is a valid set of flags.
//!     Ok(ze) => match unsafe { ze.zeInit(0) } {
//!         ZE_RESULT_SUCCESS => println!("Level Zero is ready"),
//!         result => println!("zeInit: {result}"),
//!     },
//!     Err(error) => println!("no loader: {error}"),
//! }
//! ```
//!
//! <!--
//! Each module uses only those before it: `sys`, `constants`, `result`, `types`, `loader`.
//! -->

#![allow(unsafe_code, non_camel_case_types, non_snake_case)]
#![warn(missing_docs)]

mod constants;
#[cfg(test)]
mod header_check;
mod loader;
mod result;
mod sys;
mod types;

pub use constants::*;
pub use loader::*;
pub use result::*;
pub use types::*;
